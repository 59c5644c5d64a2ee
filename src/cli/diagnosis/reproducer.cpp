#include "cli/diagnosis/reproducer.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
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

std::string c_range(const state::Range& range) {
  return range.empty() ? "NULL" : fmt::format("(const size_t[]){{{}u}}", fmt::join(range, "u, "));
}

// Writes the statements of main(), and the data files as it comes to them.
class ReproducerWriter {
 public:
  ReproducerWriter(const capsule::Capsule& capsule, Path folder)
      : capsule_(capsule), folder_(std::move(folder)) {}

  void write() {
    line("puts({});", c_string(fmt::format("seen on {}: {}", label(capsule_.device), capsule_.what)));
    if (const auto omission = capsule::omission_in(capsule_))
      line("puts({});", c_string(capsule::warning_about(*omission)));
    line("choose_device(argc, argv, {}, {});", c_string(capsule_.device.platform),
         c_string(capsule_.device.name));
    create("cl_context context", "clCreateContext", "NULL, 1, &device, NULL, NULL");
    if (capsule_.launch) {
      create("cl_command_queue queue", "clCreateCommandQueue", "context, device, 0");
      write_memory();
    }
    write_build(capsule_.program);
    if (capsule_.launch) write_launch(*capsule_.launch);
    line("puts(\"passed\");");
    unpack_headers(capsule_.program, folder_);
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

  const char* flags_of(state::Id memory) const {
    const cl_mem_flags access = capsule_.access_of(memory);
    if (access == CL_MEM_READ_WRITE) return "CL_MEM_READ_WRITE";
    return access == CL_MEM_READ_ONLY ? "CL_MEM_READ_ONLY" : "CL_MEM_WRITE_ONLY";
  }

  // Returns the name of a memory object's C variable, after creating it if it is a sub-buffer.
  std::string variable_for(state::Id memory) {
    const auto* part = capsule_.object(memory).as<state::SubBufferRecord>();
    if (part == nullptr) return variables_.at(memory);
    std::string name = fmt::format("sub_buffer{}", sub_buffers_++);
    create("cl_mem " + name, "clCreateSubBuffer",
           fmt::format("{}, {}, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){{{}, {}}}",
                       variables_.at(part->parent), flags_of(memory), part->origin, part->size));
    return name;
  }

  void write_memory() {
    body_ += '\n';
    for (std::size_t index = 0; const state::Id id : capsule_.buffers())
      write_buffer(capsule_.object(id), index++);
    for (std::size_t index = 0; const state::Id id : capsule_.images())
      write_image(capsule_.object(id), index++);
  }

  // `description` is what `function` takes between the flags and the contents.
  void create_memory(const state::Object& memory, std::string_view kind, std::size_t index,
                     std::string_view function, const std::string& description) {
    const std::string& name = variables_[memory.id()] = fmt::format("{}{}", kind, index);
    const std::string contents =
        memory.contents ? data_file(fmt::format("{}-{}.bin", kind, index), memory.contents->bytes()) : "NULL";
    create("cl_mem " + name, function,
           fmt::format("context, {}{}, {}, {}", flags_of(memory.id()),
                       memory.contents ? " | CL_MEM_COPY_HOST_PTR" : "", description, contents));
  }

  void write_buffer(const state::Object& buffer, std::size_t index) {
    create_memory(buffer, "buffer", index, "clCreateBuffer", std::to_string(buffer.shape.bytes()));
    if (buffer.contents) return;
    call("clEnqueueFillBuffer", fmt::format("queue, buffer{}, &(cl_uchar){{0}}, 1, 0, {}, 0, NULL, NULL",
                                            index, buffer.shape.bytes()));
    call("clFinish", "queue");
  }

  void write_image(const state::Object& object, std::size_t index) {
    const state::ImageRecord& image = *object.as<state::ImageRecord>();
    const std::string store = object.has_own_memory() ? "NULL" : variable_for(image.parent);
    line("const cl_image_format format{} = {{{:#x}, {:#x}}};", index, image.order, image.channel_type);
    line(
        "const cl_image_desc shape{} = {{.image_type = {:#x}, .image_width = {}, .image_height = {}, "
        ".image_depth = {},",
        index, image.type, image.size[0], image.size[1], image.size[2]);
    line("    .image_array_size = {}, .image_row_pitch = {}, .buffer = {}}};", image.layers, image.row_pitch,
         store);
    create_memory(object, "image", index, "clCreateImage", fmt::format("&format{0}, &shape{0}", index));
    if (object.contents || !object.has_own_memory()) return;
    const state::Size3& region = object.shape.extent;
    call("clEnqueueFillImage",
         fmt::format("queue, image{}, (const cl_uint[4]){{0}}, (const size_t[3]){{0}}, {}, 0, NULL, NULL",
                     index, c_range({region.begin(), region.end()})));
    call("clFinish", "queue");
  }

  void write_unit(const capsule::Program& program, std::size_t index, const std::string& name) {
    using enum state::Recipe::Origin;
    const state::Recipe& unit = program.units()[index];
    const std::string code = data_file(program.file_name_of_unit(index), capsule::code_of(unit), "&size");
    line("const {} *code{} = {};", unit.origin == kBinaries ? "unsigned char" : "char", index, code);
    const std::string variable = "cl_program " + name;
    if (unit.origin == kSource) {
      create(variable, "clCreateProgramWithSource", fmt::format("context, 1, &code{}, &size", index));
    } else if (unit.origin == kBinaries) {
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
    if (!program.is_linked()) {
      line("check_build(clBuildProgram({0}, 1, &device, {1}, NULL, NULL), \"clBuildProgram\", {0});", name,
           options);
    } else if (unit.origin != kBinaries) {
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
    for (std::size_t index = 0; index < program.units().size(); ++index) {
      write_unit(program, index,
                 units.emplace_back(program.is_linked() ? fmt::format("unit{}", index) : "program"));
    }
    if (!program.is_linked()) return;
    line(
        "cl_program program = clLinkProgram(context, 1, &device, {}, {}, (cl_program[]){{{}}}, NULL, NULL, "
        "&status);",
        c_string(program.recipe.steps.at(0).options), units.size(), fmt::join(units, ", "));
    line("check_build(status, \"clLinkProgram\", program);");
  }

  // Gives the size and the value for clSetKernelArg.
  std::string argument(const state::Argument& given, std::size_t index) {
    using enum state::Argument::Form;
    if (given.form == kBytes) return fmt::format("{}, {}", given.bytes.size(), c_bytes(given.bytes));
    if (given.form == kNoValue) return fmt::format("{}u, NULL", given.number);
    if (given.form == kMemory)
      return "sizeof(cl_mem), &" +
             (given.object == state::Id::kNone ? "(cl_mem){NULL}" : variable_for(given.object));
    const auto& sampler = std::get<state::SamplerRecord>(*capsule_.object(given.object).record);
    create(fmt::format("cl_sampler sampler{}", index), "clCreateSampler",
           fmt::format("context, {}, {:#x}, {:#x}", sampler.normalized, sampler.addressing, sampler.filter));
    return fmt::format("sizeof(cl_sampler), &sampler{}", index);
  }

  void write_launch(const state::Launch& launch) {
    body_ += '\n';
    create("cl_kernel kernel", "clCreateKernel", "program, " + c_string(capsule_.kernel));
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      call("clSetKernelArg", fmt::format("kernel, {}, {}", index, argument(launch.arguments[index], index)));
    }
    body_ += '\n';
    line("const size_t *offset = {};", c_range(launch.range(launch.offset)));
    line("const size_t *global = {};", c_range(launch.range(launch.global)));
    line("const size_t *local = {};", c_range(launch.range(launch.local)));
    line("cl_event done;");
    call("clEnqueueNDRangeKernel",
         fmt::format("queue, kernel, {}, offset, global, local, 0, NULL, &done", launch.dimensions));
    call("clFinish", "queue");
    call("clWaitForEvents", "1, &done");
    for (std::size_t index = 0; const state::Id id : capsule_.buffers())
      line("print_checksum(queue, buffer{0}, {0}, {1});", index++, capsule_.size_of(id));
  }

  const capsule::Capsule& capsule_;
  Path folder_;
  std::map<state::Id, std::string> variables_;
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
  ReproducerWriter(capsule, folder).write();
}

}  // namespace bulkhead::diagnosis
