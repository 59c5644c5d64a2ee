#pragma once

// The things that a random program may do next. A step that finds nothing to work on does nothing.

#include "differential/world.h"

namespace bulkhead::test::differential {

void create_buffer(World& world);
void create_sub_buffer(World& world);
void transfer_buffer(World& world);
void transfer_rectangle(World& world);
void copy_buffer(World& world);
void copy_rectangle(World& world);
void fill_buffer(World& world);
void map_buffer(World& world);
// These two lean on a CPU driver.
void use_in_place(World& world);
void keep_mapped(World& world);
void migrate(World& world);

void create_image(World& world);
void transfer_image(World& world);
void copy_image(World& world);
void copy_between_image_and_buffer(World& world);
void fill_image(World& world);
void map_image(World& world);

void make_program(World& world);
void launch_on_buffers(World& world);
void launch_with_local_memory(World& world);
void launch_on_image(World& world);
void launch_printf(World& world);
void query_kernel(World& world);

void use_shared_memory(World& world);
void free_shared_memory(World& world);

void unmap(World& world);
void use_host_block(World& world);
void synchronise(World& world);
void open_another_context(World& world);
void query_memory(World& world);

// Makes one call that is wrong in one way. Its line starts with kMistake and the specified code.
void make_mistake(World& world, std::size_t index);
std::size_t mistake_count();
inline constexpr std::string_view kMistake = "mistake ";

struct Sequence {
  std::uint64_t seed = 0;
  std::size_t length = 0;
  bool replayable = false;            // Keep to what Bulkhead can restore on a new worker.
  std::vector<std::size_t> mistakes;  // Those to choose from.
};

// Prints the trace of its steps, and then of all memory.
void run_sequence(const Sequence& sequence);

}  // namespace bulkhead::test::differential
