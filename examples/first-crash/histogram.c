/* Counts people by age. One age is unknown, and is marked with INT_MIN, which the kernel does not expect. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <limits.h>
#include <stdio.h>

int main(void) {
  int ages[] = {31, 45, INT_MIN, 31}, counts[128] = {0};
  char text[1024] = {0};
  const char* source = text;
  FILE* file = fopen("histogram.cl", "r");
  if (!file || !fread(text, 1, sizeof text - 1, file)) return perror("histogram.cl"), 1;

  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "histogram", NULL);
  cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof ages, ages, NULL);
  cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof counts, counts, NULL);
  clSetKernelArg(kernel, 0, sizeof in, &in);
  clSetKernelArg(kernel, 1, sizeof out, &out);

  size_t people = 4;
  cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &people, NULL, 0, NULL, NULL);
  if (status == CL_SUCCESS)
    status = clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof counts, counts, 0, NULL, NULL);
  if (status != CL_SUCCESS) return printf("OpenCL error %d\n", status), 1;
  printf("%d people are 31\n", counts[31]);
}
