/* Bulkhead's one OpenCL extension function, for test frameworks. Nothing needs to be linked:
 *
 *   clGetLastReportBULKHEAD_fn get_report = (clGetLastReportBULKHEAD_fn)
 *       clGetExtensionFunctionAddressForPlatform(platform, "clGetLastReportBULKHEAD");
 *
 * The result is NULL when the program does not run under Bulkhead. */
#ifndef BULKHEAD_H
#define BULKHEAD_H

#include <CL/cl.h>

#define CL_REPORT_TEXT_BULKHEAD 0 /* As on stderr. */
#define CL_REPORT_JSON_BULKHEAD 1 /* As one line of --report. */

/* Gives the context's last report, as a string that ends in a zero byte. That may be the report of a fault, a
 * time-out, a recovery or a check's finding. The string is empty if there has been none. Sizes and errors are
 * as for clGetContextInfo, and the call works on a lost context too. */
/* NOLINTNEXTLINE(modernize-use-using,readability-identifier-naming) */
typedef cl_int(CL_API_CALL* clGetLastReportBULKHEAD_fn)(cl_context context, cl_uint format, size_t size,
                                                        char* value, size_t* size_ret);

#endif
