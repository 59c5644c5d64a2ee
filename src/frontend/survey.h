#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/state/behaviour.h"
#include "frontend/parsed_unit.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Gathers the facts about a whole program that need no checks: its kernels, which functions they call, and
// what those may do.
class Survey {
 public:
  explicit Survey(const std::list<ParsedUnit>& units);

  const std::set<std::string>& own_functions() const { return own_functions_; }
  // The kernels, and all that they may call.
  const std::set<std::string>& used_functions() const { return used_functions_; }
  const std::set<std::string>& called_kernels() const { return called_kernels_; }
  // In global memory, and those of them that kernels may change.
  bool has_global_variables() const { return has_global_variables_; }
  bool has_changeable_variables() const { return has_changeable_variables_; }
  std::vector<checks::Kernel> kernels() const;
  // Without its parameters. `stored_addresses` is from find_stored_addresses().
  state::KernelBehaviour behaviour_of(const std::string& kernel,
                                      const std::map<std::string, std::string>& stored_addresses) const;

 private:
  struct Function {
    const clang::FunctionDecl* declaration = nullptr;
    std::set<std::string> callees;
    std::uint64_t private_bytes = 0;
    std::uint64_t local_bytes = 0;
    std::string unchecked;
    bool synchronises_sub_groups = false;
    bool may_vary = false;
    bool may_print = false;
    bool uses_volatile = false;
  };

  std::set<std::string> reached_from(const std::string& name) const;
  void note_behaviour(const ParsedUnit& unit, const clang::Stmt& statement, Function& function);
  void note_variable(const clang::VarDecl& variable, Function* owner);
  void note_statement(const ParsedUnit& unit, const clang::Stmt& statement, Function& function);

  std::set<std::string> own_functions_;
  std::set<std::string> used_functions_;
  std::set<std::string> called_kernels_;
  std::multimap<std::string, Function> functions_;
  bool has_global_variables_ = false;
  bool has_changeable_variables_ = false;
};

}  // namespace bulkhead::frontend
