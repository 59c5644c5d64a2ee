import static org.jocl.CL.*;

import org.jocl.*;

/** A context and a queue on the first device. From then on, JOCL throws on an error. */
record FirstDevice(cl_context context, cl_command_queue queue) {
  static FirstDevice open() {
    setExceptionsEnabled(true);
    var platforms = new cl_platform_id[1];
    clGetPlatformIDs(1, platforms, null);
    var devices = new cl_device_id[1];
    clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, devices, null);
    cl_context context = clCreateContext(null, 1, devices, null, null, null);
    return new FirstDevice(context, clCreateCommandQueueWithProperties(context, devices[0], null, null));
  }
}
