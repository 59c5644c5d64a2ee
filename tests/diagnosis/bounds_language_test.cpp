// --check=bounds finds a bad access however it is written, and changes nothing about a good one.

#include <iostream>

#include "bounds_rig.h"

namespace bulkhead::test {
namespace {

using BoundsLanguage = BoundsFixture;

constexpr const char* kDeclarations = R"(
typedef struct { int a[2]; int b; int c; } Row;
typedef struct { int count; int items[1]; } Flexible;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
typedef struct { global int* data; local int* shared; } Holder;
typedef struct { int* at; } Cursor;
typedef struct { const int fixed; int other; } WithConst;
constant int table[4] = {3, 1, 4, 1};
int get(global const int* p, int i);
int get(global const int* p, int i) { return p[i]; }
global int* later(global int* p, int by) { if (by < 0) return 0; return p + by; }
inline void set(int* p, int i) { p[i] = 7; }
int none(void) { return 2; }
void advance(global int** p) { ++*p; }
int pop(int* stack, int* top) { return stack[--*top]; }
kernel void callee(global int* p, int i) { p[i] = 5; }
#define AT(p, i) ((p)[i])
)";

struct BadCase {
  std::string body;
  std::string finding;  // Access, memory, argument, index and length; or the defect.
};

const std::vector<BadCase> kBadCases{
    {"out[g] = in[g + 9];", "read global in 16 16"},
    {"out[g - 1] = 1;", "write global out -1 16"},
    {"out[g * 2 + 2] += 1;", "write global out 16 16"},
    {"(*(out + 16))++;", "write global out 16 16"},
    {"out[0] = AT(in, 20);", "read global in 20 16"},
    {"out[(long)one << 40] = 1;", "write global out 1099511627776 16"},
    {"tile[l + 1] = 1;", "write local tile 4 4"},
    {"local int own[2][3]; own[one][l] = 1;", "write local own 6 6"},
    {"int mine[4] = {0}; mine[l + 1] = 1; out[g] = mine[0];", "write private mine 4 4"},
    {"out[g] = table[g];", "read constant table 4 4"},
    {"Row r = {{0}}; r.a[one + 1] = 1; out[g] = r.b;", "write private a 2 2"},
    {"out[g] = ((global Row*)in)[4 * one].b;", "read global in 18 16"},
    {"((global int4*)out)[4 * one].y = 1;", "write global out 17 16"},
    {"Row r = ((global Row*)in)[g]; out[g] = r.c;", "read global in 16 16"},
    {"global int* p = one ? in : out; out[g] = p[16];", "read global in 16 16"},
    {"global int* p = out; p = in + 8; p += 8; out[g] = *p;", "read global in 16 16"},
    {"global int* p = &in[14]; for (int i = 0; i < 3; ++i) out[g] += *p++;", "read global in 16 16"},
    {"out[g] = *later(in, 17);", "read global in 17 16"},
    {"out[g] = get(in + 1, 15);", "read global in 16 16"},
    {"int mine[3]; set(mine, 3 * one); out[g] = 1;", "write private mine 3 3"},
    {"callee(out + 4, 12);", "write global out 16 16"},
    {"out[g] = in[(out - in) + g];", "read global in"},
    {"out[g] = vload4(0, in + 13).x;", "read global in 16 16"},
    {"vstore3((int3)1, 5 * one, out);", "write global out 16 16"},
    {"vstore4((int4)(1), 4 * one, out);", "write global out 16 16"},
    {"((global int4*)out)[4 * one] = (int4)(0);", "write global out 16 16"},
    {"out[g] = vload_half(32 * one, (global half*)in);", "read global in 16 16"},
    {"atomic_inc(&out[16]);", "write global out 16 16"},
    {"atomic_add(tile + 4, 1);", "write local tile 4 4"},
    {"out[g] = fract(1.5f, (global float*)in + 16);", "write global in 16 16"},
    {"event_t e = async_work_group_copy(tile, in, 5, 0); wait_group_events(1, &e);", "write local tile 4 4"},
    {"event_t e = async_work_group_strided_copy(tile, in, 4, 6, 0); wait_group_events(1, &e);",
     "read global in 16 16"},
    {"for (int i = 0; i <= 16 * one; ++i) out[g] += in[i];", "read global in 16 16"},
    {"for (int i = 8; i >= -one; --i) out[g] += in[i];", "read global in -1 16"},
    {"for (int y = 0; y < 4; ++y) for (int x = 0; x < 4 + one; ++x) { int i = y * 4 + x; out[g] += in[i]; }",
     "read global in 16 16"},
    {"for (int i = 0; i < 4; ++i) { out[g] += in[i]; i += i == 2 ? 20 : 0; out[g] += in[i]; }",
     "read global in 22 16"},
    {"for (uint i = 0; i < 2; ++i) out[g] += in[i - one];", "read global in 4294967295 16"},
    {"for (int i = 0; i < 2; ++i) out[g] += ((global char*)in)[i * one * 0x40000000 * 2];", "read global in"},
    {"Holder h = {in, tile}; out[g] = h.data[1 << 28];", "read global   "},
    {"Holder h = {in, tile}; h.shared[1 << 12] = 1;", "write local   "},
    {"out[g] = *later(in, -one);", "null-pointer"},
    {"int own[2] = {1, 2}; Cursor c = {own}; out[g] = c.at[one + 1];", "read private own 2 2"},
    {"Holder h = {one ? 0 : in}; out[g] = h.data[2];", "null-pointer"},
    {"out[g] = *(global int*)((global char*)in + one);", "misaligned"},
    {"out[g] = ((global int4*)(in + one))->x;", "misaligned"},
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long ones are wrapped.
const std::vector<std::string> kGoodBodies{
    "out[g] = in[15 - g] + table[l] + none() + sizeof(get(in, 99)) + sizeof in[99];",
    "int i = g; out[i++] = 1; out[i + 7] = i;",
    "out[g] = out[g + 8] = in[in[g]] * 1.5f; out[g] *= 0.5f; out[g + 8] <<= 2; --out[g];",
    "int s[3] = {4, 5, 6}, top = 3; s[top] = pop(s, &top) + 1; out[g] = s[2];",
    "global int* end = in + 16; for (global int* p = in; p != end; ++p) out[g] += *p; out[g] += end[-1];",
    "global int* p = in; advance(&p); out[g] = p[14];",
    "Holder h = {in, tile}; local int own[4]; h.shared[l] = g; h.shared = own; h.shared[l] = 2; out[g] = "
    "h.data[15] + tile[l] + own[l];",
    "out[g] = *(global int*)((size_t)in + 60);",
    "global int2* v = (global int2*)out; v[g] = (int2)(in[g]); v[g] += 2 * (int2)(('(' + 1)); int2 w = "
    "(int2)(in[l]); v[g] -= w + (int2)((int)(one));",
    "int own[2] = {1, 2}; Cursor c = {own + 2}; out[g] = c.at[-one];",
    "out[g] = ((global Flexible*)in)->items[g + 7];",
    "out[g] = ((global Packed*)in)[g].value;",
    "WithConst w = ((global WithConst*)in)[g]; out[g] = w.fixed;",
    "if (g == 0) { ((global Row*)out)[1] = ((global Row*)in)[3]; ((global Row*)out)->a[one] = 9; }",
    "int grid[2][4]; for (int i = 0; i < 8; ++i) (&grid[0][0])[i] = i; out[g] = grid[g / 4][l];",
    "if (g < 4) { global int4* v = (global int4*)out; v[g].xz = (int2)(g, 7); v[g].hi.y++; v[g] += ((global "
    "int4*)in)[g].wzyx; }",
    "out[g] = ((global int3*)(in + 12))->z + vload3(4, in + 1).z + as_int(as_float(in[g]));",
    "uchar bytes[8]; *(uint*)(bytes + 4) = 0x01020304; out[g] = bytes[4 + l];",
    "float whole; out[g] = fract(2.5f + g, &whole) * 10 + whole; atomic_add(out + 15, in[g]);",
    "event_t e = async_work_group_copy(tile, in + 12, 4, 0); wait_group_events(1, &e); out[g] = tile[3 - l];",
    "tile[l] = g; barrier(CLK_LOCAL_MEM_FENCE); for (int i = 0; i < 4; ++i) { out[g] += tile[i]; "
    "barrier(CLK_LOCAL_MEM_FENCE); }",

    "if (get_group_id(0) < one) { tile[l] = g; barrier(CLK_LOCAL_MEM_FENCE); if (l == 0) { out[g] = tile[1]; "
    "if (in[1] > 0) { "
    "out[1] = tile[2]; out[2] = 3; out[3] = 4; } else { out[1] = 0; out[3] = 0; out[2] = 0; } } }",
    "for (int i = -2; i <= 20; ++i) if (i >= 0 && i < 16) out[g] += in[i]; else continue;",
    "if (one) for (int i = 0; i < 16; i += 4) out[g] += vload4(0, in + i).w; else out[g] = 0;",
    "int i; _Pragma(\"unroll 2\") for (i = 0; i < 16; i++) { if (in[i] == 9) break; } out[g] = i;",
    "__attribute__((opencl_unroll_hint)) for (int i = 0; i < 4; ++i) out[g] += in[clamp(g + i * 5, 0, 15)];",
    "switch (l) { case 1: for (int i = 0; i < 4; ++i) { out[g] += in[i]; } break; default: goto done; } "
    "done: ;",
    "global int *a = 0, *b = in; a = g < 4 ? b : (g < 6 ? out + 8 : 0); if (a) out[g] = a[l];",
    "callee(out, g); out[g + 8] = \"text\"[l] + (int)(FLT_MAX > 0) + CLK_LOCAL_MEM_FENCE;",
};

// NOLINTEND(bugprone-suspicious-missing-comma)

std::string source_of(const std::vector<std::string>& bodies) {
  std::string source = kDeclarations;
  for (std::size_t i = 0; i < bodies.size(); ++i) source += kernel_with("k" + std::to_string(i), bodies[i]);
  return source;
}

std::vector<std::string> bad_bodies() {
  std::vector<std::string> bodies;
  std::ranges::transform(kBadCases, std::back_inserter(bodies), &BadCase::body);
  return bodies;
}

PROGRAM(runs_each_kernel) {
  const BoundsRig rig;
  const std::vector<std::string> bodies = arguments.at(0) == "bad" ? bad_bodies() : kGoodBodies;
  const cl::Program program = cl::build(rig.context, source_of(bodies), arguments.at(1));
  for (std::size_t i = 0; i < bodies.size(); ++i)
    std::cout << bodies[i] << ' ' << rig.run(program, "k" + std::to_string(i)) << '\n';
}

TEST_F(BoundsLanguage, EachBadAccessIsReportedAndTheContextLives) {
  const Outcome outcome = run_checked(runs_each_kernel({"bad", "-cl-std=CL1.2"}));
  ASSERT_TRUE(succeeded(outcome));
  std::map<std::string, std::vector<std::string>> found;
  for (const Report& report : reports()) {
    EXPECT_EQ(report["kind"], "bad-access");
    found[report["kernel"]].push_back(report["defect"] != "out-of-bounds"
                                          ? report["defect"]
                                          : report["access"] + ' ' + report["memory"] + ' ' +
                                                report["argument"] + ' ' + report["index"] + ' ' +
                                                report["length"]);
  }
  for (std::size_t i = 0; i < kBadCases.size(); ++i)
    EXPECT_THAT(found["k" + std::to_string(i)], ElementsAre(::testing::StartsWith(kBadCases[i].finding)))
        << kBadCases[i].body;
  EXPECT_THAT(outcome.out, HasSubstr("in[g + 9]; { 9, 10, 11, 12, 13, 14, 15, 0, 100,"))
      << "a bad read gives zero";
}

class BoundsOfVersion : public BoundsFixture, public ::testing::WithParamInterface<const char*> {};

TEST_P(BoundsOfVersion, GoodAccessesGiveTheSameResultsAndNoReport) {
  const Outcome direct = run(runs_each_kernel({"good", GetParam()}));
  ASSERT_TRUE(succeeded(direct));
  const Outcome checked = run_checked(runs_each_kernel({"good", GetParam()}));
  EXPECT_EQ(checked.out, direct.out);
  EXPECT_EQ(count_of("bulkhead:", checked.err), 1) << checked;
  EXPECT_THAT(checked.err, ::testing::EndsWith(" kernels in full\n"));
}

INSTANTIATE_TEST_SUITE_P(Languages, BoundsOfVersion, ::testing::Values("", "-cl-std=CL1.2"),
                         [](const auto& version) { return version.index == 0 ? "Default" : "OnePointTwo"; });

}  // namespace
}  // namespace bulkhead::test
