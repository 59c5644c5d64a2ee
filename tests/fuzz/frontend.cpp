// The front end, on valid kernels whose tokens have been shuffled a little. It must never crash or hang, and
// if it accepts a source, it must also accept what it writes.
//
// libFuzzer would be blind here, because Clang's libraries are not instrumented.
// Usage: frontend_fuzzer SECONDS SEED

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <random>
#include <regex>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/generated_kernels.h"
#include "protocol/checks/front_end.h"
#include "support/paths.h"

namespace bulkhead::test {
namespace {

using Tokens = std::vector<std::string>;

// What the generated kernels lack.
constexpr std::array kSamples{
    R"(typedef struct { int a[2]; float4 v; global int* p; } S;
       global int* next(global int* p, int n) { if (n < 0) return 0; return n ? p + n : &p[1]; }
       kernel void k(global int* a, global float4* f, int n) {
         S s = {{1, 2}, f[n], a}; S* q = &s; s.p = next(a, n);
         for (int i = 0; i < n; ++i) f[i].xy += q->v.zw / (float)*s.p++ + sqrt(f[0][i]);
         a[sizeof(a[n])] = q->a[n]--; })",
    R"(kernel void k(global int* a, local int* t, constant int* c, int n) {
         local int u[4][4]; int l = get_local_id(0);
         event_t e = async_work_group_copy(t, a, n, 0); wait_group_events(1, &e);
         if (n > 9) return;
         for (int i = n; i > 0; i /= 2) { if (l < i) t[l] += u[i][l]; barrier(CLK_LOCAL_MEM_FENCE); }
         do { atomic_add(a + c[l], *t); } while (--n); })",
    R"(enum E { A, B }; union U { int i[2]; char c; };
       void set(int* p, union U u) { *p = u.i[u.c]; }
       kernel void k(global int* a, global float* f, read_only image2d_t m, sampler_t s, int n) {
         int x, y[3] = {0}; float w; set(&x, (union U){{n, B}});
         __attribute__((opencl_unroll_hint(2))) for (int i = 0; i < 4; i++) a[i] = n % x;
         again: for (int i = 0, j = 1; i < n; i++, j++)
           switch (a[i]) { case A: y[j] = 1; break; default: f[j] = sincos(f[i], &w); continue; }
         while (x--) if (({ int z = y[x]; z; })) goto again; else vstore4(read_imagef(m, s, (int2)(x, n)), x, f); })"};

Tokens tokens_of(const std::string& source) {
  static const std::regex token(R"(\w+|\+\+|--|->|<<|>>|&&|\|\||[-+*/^<>!=]=|\S)");
  return {std::sregex_token_iterator(source.begin(), source.end(), token), std::sregex_token_iterator()};
}

std::string text_of(const Tokens& tokens) {
  std::string text;
  for (const std::string& token : tokens) text += token + ' ';
  return text;
}

// Most changes keep brackets balanced and names where names were, so that the result often compiles.
void mutate(Tokens& tokens, std::mt19937_64& random) {
  const auto any = [&] { return tokens.begin() + static_cast<std::ptrdiff_t>(random() % tokens.size()); };
  // A token, or a pair of brackets with what is between them.
  const auto end_of_term = [&](Tokens::iterator at) {
    int depth = 0;
    do {
      depth +=
          static_cast<int>(at->find_first_of("([{") == 0) - static_cast<int>(at->find_first_of(")]}") == 0);
    } while (++at != tokens.end() && depth > 0);
    return at;
  };
  const auto kind_of = [](const std::string& token) {
    return std::isalnum(token[0]) != 0 ? 'a' : token.find_first_of("()[]{};") == 0 ? token[0] : '+';
  };
  const auto at = any();
  auto from = any();
  const std::uint64_t choice = random() % 8;
  while (choice >= 3 && kind_of(*from) != kind_of(*at)) from = any();
  Tokens added(from, end_of_term(from));
  if (choice == 0) added.clear();
  if (choice == 1) {
    added = {at, end_of_term(at)};
    added.insert(added.begin(), "(");
    added.emplace_back(")");
  }
  tokens.insert(choice == 2 ? at : tokens.erase(at, end_of_term(at)), added.begin(), added.end());
}

// What became of one source.
struct Verdict {
  bool is_accepted = false;
  std::string flaw;  // Empty if the front end did well.
};

Verdict judge(const std::string& source, const std::string& options, bool observes) {
  const auto ask = [&](const std::string& text, checks::Wanted wanted) {
    return checks::run_front_end(built("lib/bulkhead"),
                                 {.units = {{.name = "kernel.cl", .source = text, .options = options}},
                                  .splits_warps = observes,
                                  .can_ask = false,
                                  .wanted = wanted,
                                  .observed = {.init = observes, .race = observes, .nan = observes}},
                                 std::chrono::seconds(10));
  };
  const checks::Analysis checked = ask(source, checks::Wanted::kChecks);
  if (checked.error.empty()) {
    std::string flaw = ask(checked.sources.at(0), checks::Wanted::kKernels).error;
    if (flaw.empty() && observes) flaw = ask(checked.thorough_sources.at(0), checks::Wanted::kKernels).error;
    return {true, flaw};
  }
  static const std::regex no_answer("with signal|too long|no answer");
  return {false, std::regex_search(checked.error, no_answer) ? checked.error : ""};
}

// Without its place, which moves as the source shrinks.
std::string gist_of(const std::string& flaw) { return std::regex_replace(flaw, std::regex(R"(\d+)"), ""); }

template <typename Predicate>
Tokens shrunk(Tokens tokens, const Predicate& still_fails) {
  for (std::ptrdiff_t length = std::ssize(tokens) / 2; length > 0; length = length * 3 / 4) {
    for (std::ptrdiff_t at = 0; at + length <= std::ssize(tokens);) {
      Tokens fewer = tokens;
      fewer.erase(fewer.begin() + at, fewer.begin() + at + length);
      still_fails(fewer) ? void(tokens = fewer) : void(at += 1 + length / 8);
    }
  }
  return tokens;
}

bool fuzz(std::chrono::seconds duration, std::uint64_t seed) {
  const auto end = std::chrono::steady_clock::now() + duration;
  std::mt19937_64 random(seed);
  std::set<std::string> flaws;
  int tried = 0;
  int accepted = 0;
  while (std::chrono::steady_clock::now() < end) {
    Tokens tokens = tokens_of(random() % 4 == 0 ? GeneratedKernels(random(), 1).source
                                                : kSamples.at(random() % kSamples.size()));
    const std::string options = random() % 2 == 0 ? "-cl-std=CL1.2" : "-cl-std=CL2.0";
    const bool observes = random() % 2 == 0;
    // Changes that compile are kept, so they add up.
    for (int round = 0; round < 100 && !tokens.empty(); ++round, ++tried) {
      Tokens changed = tokens;
      mutate(changed, random);
      const Verdict verdict = judge(text_of(changed), options, observes);
      accepted += static_cast<int>(verdict.is_accepted);
      if (verdict.is_accepted && verdict.flaw.empty()) tokens = changed;
      if (verdict.flaw.empty() || !flaws.insert(gist_of(verdict.flaw)).second) continue;
      const Tokens smallest = shrunk(changed, [&](const Tokens& fewer) {
        return gist_of(judge(text_of(fewer), options, observes).flaw) == gist_of(verdict.flaw);
      });
      std::cout << verdict.flaw << ", with " << options << (observes ? " and all checks" : "") << ":\n  "
                << text_of(smallest) << '\n'
                << std::flush;
    }
  }
  std::cout << "seed " << seed << ": " << tried << " sources, " << accepted << " accepted, " << flaws.size()
            << " flaws\n";
  return flaws.empty() && accepted > 0;
}

}  // namespace
}  // namespace bulkhead::test

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: frontend_fuzzer SECONDS SEED\n";
    return 2;
  }
  return bulkhead::test::fuzz(std::chrono::seconds(std::stoi(argv[1])), std::stoull(argv[2])) ? 0 : 1;
}
