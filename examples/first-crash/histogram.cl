kernel void histogram(global const int* ages, global int* counts) {
  int age = ages[get_global_id(0)];
  atomic_inc(&counts[age]);
}
