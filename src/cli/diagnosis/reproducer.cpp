#include "cli/diagnosis/reproducer.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/fd.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"
#include "capsule/headers.h"
#include "capsule/omission.h"
#include "capsule/state.h"
#include "cli/diagnosis/explain.h"
#include "cli/diagnosis/files.h"

namespace bulkhead::diagnosis {
namespace {

constexpr std::string_view kPrelude =
#include "reproducer_prelude.inc"
    ;

// Escapes `text` as a C string literal. All text from a capsule goes through this, and never into a comment,
// so that a capsule cannot inject code.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    const bool plain =
        byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';  // '?': trigraphs.
    literal += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return literal + '"';
}

std::string c_bytes(std::string_view bytes) {
  std::vector<std::string> numbers;
  for (const unsigned char byte : bytes) numbers.push_back(fmt::format("0x{:02x}", byte));
  return bytes.empty() ? "NULL" : fmt::format("(const unsigned char[]){{{}}}", fmt::join(numbers, ", "));
}

std::string c_range(const capsule::Range& range) {
  return range.empty() ? "NULL" : fmt::format("(const size_t[]){{{}u}}", fmt::join(range, "u, "));
}

const char* c_flags(capsule::Access access) {
  constexpr std::array kFlags{"CL_MEM_READ_WRITE", "CL_MEM_READ_ONLY", "CL_MEM_WRITE_ONLY"};
  return kFlags.at(static_cast<std::size_t>(access));
}

// Writes the statements of main(), and the data files as it comes to them.
class ReproducerWriter {
 public:
  explicit ReproducerWriter(Path folder) : folder_(std::move(folder)) {}

  void write(const capsule::Capsule& capsule) {
    line("puts({});", c_string(fmt::format("seen on {}: {}", label(capsule.device), capsule.what)));
    if (const auto omission = capsule::omission_in(capsule))
      line("puts({});", c_string(capsule::warning_about(*omission)));
    line("choose_device(argc, argv, {}, {});", c_string(capsule.device.platform),
         c_string(capsule.device.name));
    create("cl_context context", "clCreateContext", "NULL, 1, &device, NULL, NULL");
    if (capsule.launch) {
      create("cl_command_queue queue", "clCreateCommandQueue", "context, device, 0");
      write_memory(*capsule.launch);
    }
    write_build(capsule.program);
    if (capsule.launch) write_launch(*capsule.launch);
    line("puts(\"passed\");");
    unpack_headers(capsule.program, folder_);
    write_new_file(
        folder_ / "reproduce.c",
        fmt::format("{}\nint main(int argc, char **argv) {{\n{}  return 0;\n}}\n", kPrelude, body_));
  }

 private:
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    body_ += "  " + fmt::format(format, std::forward<Values>(values)...) + '\n';
  }

  void create(std::string_view variable, std::string_view function, std::string_view arguments) {
    line("{} = {}({}, &status);", variable, function, arguments);
    line("check(status, \"{}\");", function);
  }

  void call(std::string_view function, std::string_view arguments) {
    line("check({0}({1}), \"{0}\");", function, arguments);
  }

  // Writes a data file, and returns the C expression that loads it.
  std::string data_file(const std::string& name, std::string_view contents, std::string_view size = "NULL") {
    write_new_file(folder_ / name, contents);
    return fmt::format("load(\"{}\", {})", name, size);
  }

  // Returns the name of the C variable for the view, after creating its sub-buffer if it has one.
  std::string view(const capsule::BufferView& view) {
    if (!view.part) return fmt::format("buffer{}", view.buffer);
    std::string name = fmt::format("sub_buffer{}", sub_buffers_++);
    create("cl_mem " + name, "clCreateSubBuffer",
           fmt::format("buffer{}, {}, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){{{}, {}}}",
                       view.buffer, c_flags(view.part->access), view.part->offset, view.part->size));
    return name;
  }

  void write_memory(const capsule::Launch& launch) {
    body_ += '\n';
    for (std::size_t index = 0; index < launch.buffers.size(); ++index)
      write_buffer(launch.buffers[index], index);
    for (std::size_t index = 0; index < launch.images.size(); ++index)
      write_image(launch.images[index], index);
  }

  void write_buffer(const capsule::Buffer& buffer, std::size_t index) {
    const bool has_data = !buffer.omitted_size;
    create(fmt::format("cl_mem buffer{}", index), "clCreateBuffer",
           fmt::format("context, {}{}, {}, {}", c_flags(buffer.access),
                       has_data ? " | CL_MEM_COPY_HOST_PTR" : "", capsule::size_of(buffer),
                       has_data ? data_file(fmt::format("buffer-{}.bin", index), buffer.contents) : "NULL"));
    if (has_data) return;
    call("clEnqueueFillBuffer", fmt::format("queue, buffer{}, &(cl_uchar){{0}}, 1, 0, {}, 0, NULL, NULL",
                                            index, capsule::size_of(buffer)));
    call("clFinish", "queue");
  }

  void write_image(const capsule::Image& image, std::size_t index) {
    const bool has_data = !image.store && !image.omitted;
    const std::string store = image.store ? view(*image.store) : "NULL";
    line("const cl_image_format format{} = {{{:#x}, {:#x}}};", index, image.channel_order,
         image.channel_type);
    line(
        "const cl_image_desc shape{} = {{.image_type = {:#x}, .image_width = {}, .image_height = {}, "
        ".image_depth = {},",
        index, image.type, image.width, image.height, image.depth);
    line("    .image_array_size = {}, .image_row_pitch = {}, .buffer = {}}};", image.layers, image.row_pitch,
         store);
    create(fmt::format("cl_mem image{}", index), "clCreateImage",
           fmt::format("context, {0}{1}, &format{2}, &shape{2}, {3}", c_flags(image.access),
                       has_data ? " | CL_MEM_COPY_HOST_PTR" : "", index,
                       has_data ? data_file(fmt::format("image-{}.bin", index), image.contents) : "NULL"));
    if (!image.omitted) return;
    const state::Size3 region = capsule::shape_of(image).extent;
    call("clEnqueueFillImage",
         fmt::format("queue, image{}, (const cl_uint[4]){{0}}, (const size_t[3]){{0}}, {}, 0, NULL, NULL",
                     index, c_range({region.begin(), region.end()})));
    call("clFinish", "queue");
  }

  void write_unit(const capsule::Program& program, std::size_t index, const std::string& name) {
    const capsule::Unit& unit = program.units[index];
    const std::string code = data_file(capsule::file_name_of_unit(program, index), unit.code, "&size");
    line("const {} *code{} = {};", unit.form == capsule::Form::kBinary ? "unsigned char" : "char", index,
         code);
    const std::string variable = "cl_program " + name;
    if (unit.form == capsule::Form::kSource) {
      create(variable, "clCreateProgramWithSource", fmt::format("context, 1, &code{}, &size", index));
    } else if (unit.form == capsule::Form::kBinary) {
      create(variable, "clCreateProgramWithBinary",
             fmt::format("context, 1, &device, &size, &code{}, NULL", index));
    } else {
      create(variable, "clCreateProgramWithIL", fmt::format("context, code{}, size", index));
      for (const auto& [id, bytes] : unit.constants) {
        call("clSetProgramSpecializationConstant",
             fmt::format("{}, {}u, {}, {}", name, id, bytes.size(), c_bytes(bytes)));
      }
    }
    const std::string options = c_string(capsule::options_with_headers(unit));
    if (!program.link_options) {
      line("check_build(clBuildProgram({0}, 1, &device, {1}, NULL, NULL), \"clBuildProgram\", {0});", name,
           options);
    } else if (unit.form != capsule::Form::kBinary) {
      line(
          "check_build(clCompileProgram({0}, 1, &device, {1}, 0, NULL, NULL, NULL, NULL), "
          "\"clCompileProgram\", {0});",
          name, options);
    }
  }

  void write_build(const capsule::Program& program) {
    body_ += '\n';
    line("size_t size;");
    std::vector<std::string> units;
    for (std::size_t index = 0; index < program.units.size(); ++index) {
      write_unit(program, index,
                 units.emplace_back(program.link_options ? fmt::format("unit{}", index) : "program"));
    }
    if (!program.link_options) return;
    line(
        "cl_program program = clLinkProgram(context, 1, &device, {}, {}, (cl_program[]){{{}}}, NULL, NULL, "
        "&status);",
        c_string(*program.link_options), units.size(), fmt::join(units, ", "));
    line("check_build(status, \"clLinkProgram\", program);");
  }

  // Gives the size and the value for clSetKernelArg.
  std::string argument(const capsule::Argument& given, std::size_t index) {
    const capsule::Overloaded spell{
        [](const capsule::Value& value) {
          return fmt::format("{}, {}", value.bytes.size(), c_bytes(value.bytes));
        },
        [](const capsule::LocalMemory& local) { return fmt::format("{}u, NULL", local.size); },
        [](const capsule::NullBuffer&) { return std::string("sizeof(cl_mem), &(cl_mem){NULL}"); },
        [&](const capsule::BufferView& buffer) { return "sizeof(cl_mem), &" + view(buffer); },
        [](const capsule::ImageView& image) { return fmt::format("sizeof(cl_mem), &image{}", image.image); },
        [&](const capsule::Sampler& sampler) {
          create(fmt::format("cl_sampler sampler{}", index), "clCreateSampler",
                 fmt::format("context, {:d}, {:#x}, {:#x}", sampler.normalized, sampler.addressing,
                             sampler.filter));
          return fmt::format("sizeof(cl_sampler), &sampler{}", index);
        }};
    return std::visit(spell, given);
  }

  void write_launch(const capsule::Launch& launch) {
    body_ += '\n';
    create("cl_kernel kernel", "clCreateKernel", "program, " + c_string(launch.kernel));
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      call("clSetKernelArg", fmt::format("kernel, {}, {}", index, argument(launch.arguments[index], index)));
    }
    body_ += '\n';
    line("const size_t *offset = {};", c_range(launch.offset));
    line("const size_t *global = {};", c_range(launch.global));
    line("const size_t *local = {};", c_range(launch.local));
    line("cl_event done;");
    call("clEnqueueNDRangeKernel",
         fmt::format("queue, kernel, {}, offset, global, local, 0, NULL, &done", launch.global.size()));
    call("clFinish", "queue");
    call("clWaitForEvents", "1, &done");
    for (std::size_t index = 0; index < launch.buffers.size(); ++index) {
      line("print_checksum(queue, buffer{0}, {0}, {1});", index, capsule::size_of(launch.buffers[index]));
    }
  }

  Path folder_;
  std::string body_;
  std::size_t sub_buffers_ = 0;
};

}  // namespace

void export_reproducer(const capsule::Capsule& capsule, const Path& folder) {
  // The folder is private, because it holds the user's data.
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    os::throw_errno("cannot make the folder " + folder.string());
  if (!std::filesystem::is_directory(folder) || !std::filesystem::is_empty(folder)) {
    throw std::runtime_error(folder.string() + " is in use; give a new or empty folder");
  }
  ReproducerWriter(folder).write(capsule);
}

}  // namespace bulkhead::diagnosis
