// What the front end says that a kernel may do.

#include "support/black_box.h"
#include "support/build_inputs.h"

namespace bulkhead::test {
namespace {

using Kind = state::ParameterBehaviour::Kind;

state::KernelBehaviour behaviour_of_k(const std::string& source) {
  const checks::Analysis analysis = ask_clang(checks::Wanted::kBehaviour, {.source = source});
  const state::KernelBehaviour* const found = analysis.behaviour.of("k");
  if (found == nullptr) throw std::runtime_error(analysis.error);
  return *found;
}

struct Code {
  std::string body;
  std::string before;
};

state::KernelBehaviour behaviour_of(const Code& code) {
  state::KernelBehaviour behaviour = behaviour_of_k(
      code.before + "\nkernel void k(global ulong* out, global int* p, global int* q, uint n) {" + code.body +
      "}");
  EXPECT_EQ(behaviour.name, "k") << "Clang could not parse " << code.body;
  return behaviour;
}

TEST(Behaviour, AnAddressThatReachesABufferIsFound) {
  for (const Code& code : std::vector<Code>{
           {"*out = (ulong)p;"},
           {"ulong a = 0, b = 0; for (int i = 0; i < n; ++i) { *out = b; b = a + 4; a = (size_t)&p[i]; }"},
           {"p[0] = (ulong)q >> 32; p[1] = (ulong)q & 0xffffffff;"},
           {"*out = (ulong)p & ~(ulong)(n - 1);"},
           {"*out += (ulong)p;"},
           {"for (int i = 0; i < 8; ++i) p[i] = ((ulong)q >> 8 * i) & 255;"},
           {"*out = p - q;"},
           {"ulong a = (ulong)p, b = (ulong)q; *out = a - b;"},
           {"*out = (ulong)p - (ulong)q;"},
           {"*(global int* global*)out = p;"},
           {"((global Node*)out)->next = p;", "typedef struct { global int* next; } Node;"},
           {"Node node = {p}; *(global Node*)out = node;", "typedef struct { global int* next; } Node;"},
           {"link((global Node*)out, p);",
            "typedef struct { global int* next; } Node; void link(Node* to, global int* p) { to->next = p; "
            "}"},
           {"union { global int* pointer; ulong number; } u; u.pointer = p; *out = u.number;"},
           {"*out = *(ulong*)&p;"},
           {"ulong a; *(global int**)&a = p; *out = a;"},
           {"void* v = &p; *out = *(ulong*)v;"},
           {"ulong a; __builtin_memcpy(&a, &p, 8); *out = a;"},
           {"*out = as_ulong(p);"},
           {"*out = number(p);", "ulong number(global int* p) { return (ulong)p; }"},
           {"put(out, (ulong)p);", "void put(global ulong* to, ulong v) { *to = v; }"},
           {"ulong a; get(&a, p); *out = a;", "void get(ulong* to, global int* p) { *to = (ulong)p; }"},
           {"struct { ulong a[2]; } s; s.a[1] = (ulong)p; *out = s.a[n];"},
           {"local ulong shared; shared = (ulong)p; *out = shared;"},
           {"vstore2((ulong2)((ulong)p, 0), 0, out);"},
           {"atomic_xchg(q, (int)(ulong)p);"},
           {"asm(\"st.global.u64 [%0], %1;\" :: \"l\"(out), \"l\"(p));"},
           {"ulong a; asm(\"mov.u64 %0, %1;\" : \"=l\"(a) : \"l\"(p)); *out = a;"}})
    EXPECT_THAT(behaviour_of(code).stores_address_at, HasSubstr("kernel.cl:")) << code.body;
}

TEST(Behaviour, OrdinaryUsesOfAddressesAreHarmless) {
  for (const Code& code : std::vector<Code>{
           {"*out = (ulong)p & 15; out[1] = (size_t)p % 16; out[2] = (size_t)p & (n - 1);"},
           {"*out = (ulong)p == (ulong)q; out[1] = !(ulong)p; out[2] = (ulong)p < 4096 ? 1 : 2;"},
           {"global int* end = p + n; *out = end - p; out[1] = (ulong)end - (ulong)p;"},
           {"size_t a = (size_t)p; a = (a + 15) & ~(size_t)15; *out = *(global int*)a;"},
           {"*out = ((size_t)p >> 2) & 3;"},
           {"size_t a = (size_t)p; a &= 3; if (a) *out = 1;"},
           {"*out = *(global int*)aligned((ulong)p);", "ulong aligned(ulong a) { return a & ~15UL; }"},
           {"View v; open(&v, p); *out = v.data[n];",
            "typedef struct { global int* data; } View; void open(View* v, global int* p) { v->data = p; }"},
           {"View v = {p, n}; *out = first(&v);",
            "typedef struct { global int* data; uint n; } View; int first(void* v) { return "
            "((View*)v)->data[0]; }"},
           {"union { global int* words; global char* bytes; } u; u.words = p; *out = u.bytes[1];"},
           {"global int* both[2] = {p, q}; *out = *both[n];"},
           {"local int tile[4]; *out = (ulong)tile; out[1] = sizeof((ulong)p);"},
           {"*out = *(global ulong*)((global char*)p + n); vstore4(vload4(0, p), 0, q);"},
           {"printf(\"%p %lu\", p, (ulong)q);"},
           {"int r; asm(\"atom.global.add.s32 %0, [%1], %2;\" : \"=r\"(r) : \"l\"(p), \"r\"(n)); *out = r;"},
           {"*out = 1;", "kernel void other(global ulong* out) { *out = (ulong)out; }"}})
    EXPECT_EQ(behaviour_of(code).stores_address_at, "") << code.body;
}

TEST(Behaviour, VariationAndPrintingAreFoundInWhatAKernelCalls) {
  const std::string helpers =
      "#define CAT(a, b) a##b\nvoid count(global int* p) { CAT(ato, mic_inc)(p); } void say() { CAT(pri, "
      "ntf)(\"x\"); }";
  EXPECT_TRUE(behaviour_of({"count(p);", helpers}).may_vary);
  EXPECT_TRUE(behaviour_of({"say();", helpers}).may_print);
  EXPECT_TRUE(behaviour_of({"asm(\"\");"}).may_vary);
  EXPECT_TRUE(behaviour_of({"*p = vendor_clock();"}).may_vary);
  const state::KernelBehaviour plain = behaviour_of(
      {"int atomic_number = sin(1.0f * get_global_id(0)); *p = atomic_number; // printf\n", helpers});
  EXPECT_TRUE(behaviour_of({"while (*(volatile global int*)p);"}).uses_volatile);
  EXPECT_FALSE(plain.uses_volatile);
  EXPECT_FALSE(plain.may_vary);
  EXPECT_FALSE(plain.may_print);
}

TEST(Behaviour, ParametersHaveTheirKindsAndUses) {
  const state::KernelBehaviour behaviour = behaviour_of_k(R"(
      void put(global float* to, float value) { *to = value; }
      kernel void k(global float* in, global float* out, ulong n, local int* l, read_only image2d_t i, sampler_t s) {
        put(out, in[n]);
      })");
  std::vector<std::tuple<Kind, bool, bool>> found;
  for (const auto& each : behaviour.parameters)
    found.emplace_back(each.kind, each.may_be_read, each.may_be_written);
  EXPECT_THAT(found,
              ElementsAre(std::tuple(Kind::kBuffer, true, false), std::tuple(Kind::kBuffer, false, true),
                          std::tuple(Kind::kNumber, false, false), std::tuple(Kind::kLocal, true, true),
                          std::tuple(Kind::kImage, true, false), std::tuple(Kind::kSampler, false, false)));
}

TEST(Behaviour, TokensStandInWhereClangCannotParse) {
  const std::string start = "kernel void k(global ulong* out, global int* p) { vendor_type x; ";
  EXPECT_EQ(behaviour_of_k(start + "*out = (ulong)p[0] + ((size_t)p & 3); }").stores_address_at, "");
  for (const char* body : {"*out = (ulong)p; }", "*(global int* global*)out = p; }", "*out = *(ulong*)&p; }",
                           "union { global int* a; ulong b; } u; }"})
    EXPECT_NE(behaviour_of_k(start + body).stores_address_at, "") << body;
}

TEST(Behaviour, ABranchThatOnlyTheDriverCanChooseIsNoted) {
  const auto may_miss_branch = [](const std::string& condition) {
    return ask_clang(checks::Wanted::kBehaviour,
                     {.source = "#if " + condition + "\n#endif\nkernel void k() {}",
                      .embedded_headers = {{"own.h", ""}},
                      .macros = {{"KNOWN", "1"},
                                 {"__has_builtin(known)", "1"},
                                 {"__has_include(<drivers.h>)", "1"},
                                 {"__has_include(<nobodys.h>)", std::nullopt}}})
        .may_miss_branch;
  };
  for (const char* condition : {"UNKNOWN", "__has_builtin(unknown)", "defined(__has_embed)",
                                "__has_include(<vendor.h>)", "__has_include(<drivers.h>)"})
    EXPECT_TRUE(may_miss_branch(condition)) << condition;
  for (const char* condition :
       {"KNOWN", "__has_builtin(known)", "__has_include(\"own.h\")", "__has_include(<nobodys.h>)"})
    EXPECT_FALSE(may_miss_branch(condition)) << condition;
}

TEST(Behaviour, ADriversMacroMayHaveAnyOfThePreprocessorsOperators) {
  for (const char* value : {"(8 / 2)", "(~0U & 4)", "(16 >> 2)", "(1 ? 4 : 0)", "(!0 * 9 % 5)"}) {
    const checks::Unit unit{.source = "#if FOUR == 4\nyes\n#endif", .macros = {{"FOUR", value}}};
    EXPECT_THAT(ask_clang(checks::Wanted::kExpansion, unit).sources, ElementsAre("\nyes\n")) << value;
  }
}

TEST(Behaviour, WorkItemsCanWaitThroughAtomicsOrVolatileMemory) {
  const auto may_wait = [](const std::string& body) {
    const checks::Unit unit{.source = "kernel void k(global int* p) {" + body + "}"};
    return ask_clang(checks::Wanted::kKernels, unit).kernels.at(0).may_wait_for_others;
  };
  EXPECT_TRUE(may_wait("while (atomic_xchg(p, 1));"));
  EXPECT_TRUE(may_wait("while (*(volatile global int*)p);"));
  EXPECT_FALSE(may_wait("while (*p); /* Not volatile. */"));
}

TEST(Behaviour, OnlyADirectiveInAssemblyDeclaresAVariable) {
  const auto has_variables = [](const std::string& body) {
    return ask_clang(checks::Wanted::kBehaviour, {.source = "kernel void k() {" + body + "}"}).has_variables;
  };
  EXPECT_TRUE(has_variables("asm(\".global .u32 calls;\");"));
  EXPECT_FALSE(has_variables("printf(\"a .global note\"); asm(\"prefetch.global [0];\");"));
}

}  // namespace
}  // namespace bulkhead::test
