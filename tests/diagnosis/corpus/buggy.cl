// Kernels with one bug each. The labels are model-labelled; corpus.h explains them.

typedef float real;
typedef struct { float x, y, z; } Point;

// launch: 128/64 buffer:400 buffer:400 int:100
// expect: defect=out-of-bounds access=write argument=out index=100 length=100 work_item/0=100 hint~get_global_id(0)
kernel void rounded_up(global float* in, global float* out, int n) {
  out[get_global_id(0)] = in[0] / n;  // BUG
}

// launch: 16x16/8x8 buffer:832 int:16 int:13
// expect: defect=out-of-bounds argument=picture work_item/1=13 hint~height
kernel void rounded_up_rows(global int* picture, int width, int height) {
  picture[get_global_id(1) * width + get_global_id(0)] = height;  // BUG
}

// launch: 1/1 buffer:64 buffer:4 int:16
// expect: defect=out-of-bounds access=read argument=in index=16 hint~<=
kernel void inclusive_loop(global const int* in, global int* sum, int n) {
  for (int i = 0; i <= n; ++i)
    *sum += in[i];  // BUG
}

// launch: 64/16 buffer:256 buffer:256
// expect: defect=out-of-bounds argument=in index=-1 work_item/0=0 hint~negative
kernel void left_neighbour(global const real* in, global real* out) {
  const int i = get_global_id(0);
  out[i] = in[i] - in[i - 1];  // BUG
}

// launch: 64/16 buffer:256 buffer:256
// expect: defect=out-of-bounds argument=in index=4294967295 hint~unsigned
kernel void unsigned_wrap(global const int* in, global int* out) {
  const uint i = get_global_id(0);
  if (i - 1 != i) out[i] = in[i - 1];  // BUG
}

// launch: 256/64 buffer:256
// expect: defect=out-of-bounds argument=out length=64 hint~sizeof
kernel void size_in_elements(global float* out) {
  out[get_global_id(0)] = 1;  // BUG
}

// launch: 1/1 buffer:4
// expect: defect=out-of-bounds argument=out index=0 length=0 hint~disagree
kernel void wider_than_the_hosts_type(global long* out) {
  *out = 1;  // BUG
}

// launch: 64/16 buffer:256 int:40000000
// expect: defect=out-of-bounds argument=out hint~overflowed
kernel void index_overflow(global int* out, int stride) {
  const int row = get_global_id(0);
  if (row == 63) out[row * stride] = 1;  // BUG
}

// launch: 1024/64 buffer:4096 buffer:4096
// expect: defect=out-of-bounds argument=table index=5000 work_item/0=500
kernel void bad_index_in_the_middle(global const int* table, global int* out) {
  const int i = get_global_id(0);
  out[i] = table[i == 500 ? 5000 : i];  // BUG
}

// launch: 16/16 buffer:64=900 buffer:1024
// expect: defect=out-of-bounds argument=bins index=900 length=256
kernel void histogram_of_wide_values(global const int* values, global int* bins) {
  atomic_inc(&bins[values[get_global_id(0)]]);  // BUG
}

// launch: 4/4 buffer:56
// expect: defect=out-of-bounds argument=out index=14 length=14 work_item/0=3
kernel void vector_tail(global float* out) {
  vstore4((float4)(1), get_global_id(0), out);  // BUG
}

// launch: 8/8 buffer:96
// expect: defect=out-of-bounds argument=points element_size=16 length=6 hint~padding
kernel void float3_is_16_bytes(global float3* points) {
  points[get_global_id(0)] = (float3)(1);  // BUG
}

// launch: 8/8 buffer:84
// expect: defect=out-of-bounds argument=points work_item/0=7
kernel void structure_past_end(global Point* points) {
  points[get_global_id(0)].y = 2;  // BUG
}

// launch: 8x4/4x4 buffer:128 buffer:128
// expect: defect=out-of-bounds argument=out
kernel void transposed_pitch(global const int* in, global int* out) {
  const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
  out[x * width + y] = in[y * width + x];  // BUG
}

// launch: 16/8+8 buffer:64
// expect: defect=out-of-bounds index=16 work_item/0=16
kernel void global_offset(global int* out) {
  out[get_global_id(0)] = 1;  // BUG
}

// launch: 48/16 part:1024:128:128
// expect: defect=out-of-bounds argument=window index=32 length=32 hint~work-items
kernel void leaves_its_sub_buffer(global int* window) {
  window[get_global_id(0)] = 1;  // BUG
}

void store_twice(global int* to, int at) {
  to[at] = 1;
  to[2 * at] = 2;  // BUG
}

// launch: 1/1 buffer:40 int:7
// expect: defect=out-of-bounds argument=out index=14
kernel void in_a_helper(global int* out, int at) { store_twice(out, at); }

// launch: 8/8 buffer:32 null
// expect: defect=null-pointer argument=optional
kernel void null_argument(global int* out, global const int* optional) {
  out[get_global_id(0)] = optional[get_global_id(0)];  // BUG
}

constant int kWeights[4] = {1, 2, 3, 4};

// launch: 8/8 buffer:32
// expect: defect=out-of-bounds index=4 length=4
kernel void constant_table(global int* out) {
  out[get_global_id(0)] = kWeights[get_global_id(0)];  // BUG
}

// launch: 64/64 buffer:256
// expect: defect=out-of-bounds memory=local index=32 length=32 hint~work-group
kernel void tile_too_small(global int* out) {
  local int tile[32];
  tile[get_local_id(0)] = 1;  // BUG
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[0];
}

// launch: 64/64 buffer:256 local:64
// expect: defect=out-of-bounds memory=local argument=scratch index=16 hint~sizeof
kernel void local_argument_too_small(global float* out, local float* scratch) {
  scratch[get_local_id(0)] = 1;  // BUG
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = scratch[0];
}

// launch: 4/4 buffer:16 int:9
// expect: defect=out-of-bounds memory=private access=write index=8 length=8
kernel void private_stack(global int* out, int depth) {
  int stack[8];
  for (int i = 0; i < depth; ++i) stack[i] = i;  // BUG
  out[get_global_id(0)] = stack[3];
}

// launch: 1/1 buffer:4 int:5
// expect: defect=out-of-bounds memory=private access=read
kernel void private_pointer(global int* out, int at) {
  int pair[2] = {1, 2};
  const int* p = pair;
  *out = p[at];  // BUG
}

// launch: 1/1 buffer:4 int:4
// expect: defect=out-of-bounds index=4 length=4
kernel void inner_dimension(global int* out, int column) {
  int matrix[4][4];
  matrix[1][column] = 1;  // BUG
  *out = 0;
}

// launch: 4/4 buffer:128 buffer:16
// expect: defect=misaligned access=read
kernel void misaligned_vector(global const float* in, global float* out) {
  out[get_global_id(0)] = dot(*(global const float4*)(in + 1), (float4)(1));  // BUG
}

// launch: 8/8 read-only:32
// expect: defect=forbidden-access access=write
kernel void writes_its_input(global int* in) {
  in[get_global_id(0)] = 0;  // BUG
}

// launch: 8/8 write-only:32
// expect: defect=forbidden-access access=read
kernel void reads_its_output(global int* out) {
  out[get_global_id(0)] += 1;  // BUG
}

// launch: 1/1 buffer:64 int:0
// expect: defect=uninitialized-address argument=out
kernel void unset_index(global int* out, int flag) {
  int at;
  if (flag) at = 3;
  out[at] = 1;  // BUG
}

// launch: 16/16 buffer:64 int:10
// expect: defect=barrier-divergence
kernel void return_before_barrier(global int* out, int n) {
  if (get_global_id(0) >= n) return;
  barrier(CLK_GLOBAL_MEM_FENCE);  // BUG
  out[get_global_id(0)] = 1;
}

// launch: 8/8 buffer:32
// expect: defect=barrier-divergence
kernel void barrier_in_uneven_loop(global int* out) {
  for (int i = 0; i < get_local_id(0); ++i) {
    barrier(CLK_LOCAL_MEM_FENCE);  // BUG
  }
  out[get_global_id(0)] = 1;
}

// launch: 8/8 buffer:32 local:32
// expect: defect=async-copy
kernel void copy_never_awaited(global int* in, local int* tile) {
  async_work_group_copy(tile, in, 8, 0);
}  // BUG

// launch: 16/16 buffer:64
// expect: defect=race memory=local access=read-write hint~barrier
kernel void missing_barrier(global int* data) {
  local int tile[16];
  tile[get_local_id(0)] = get_local_id(0) + 1;  // BUG
  data[get_global_id(0)] = tile[15 - get_local_id(0)];  // BUG
}

// launch: 16/16 buffer:4
// expect: defect=race memory=global argument=total hint~atomics
kernel void sum_without_atomics(global int* total) {
  *total += get_global_id(0);  // BUG
}

// launch: 32/8 buffer:128
// expect: defect=race argument=data hint~second
kernel void barrier_across_groups(global int* data) {
  const int i = get_global_id(0);
  data[i] = i + 1;  // BUG
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (i == 0) data[0] = data[12];  // BUG
}

// launch: 16/16 buffer:64 same:0
// expect: defect=race memory=global
kernel void aliased_reverse(global const int* in, global int* out) {
  out[get_global_id(0)] = in[15 - get_global_id(0)] + 1;  // BUG
}
