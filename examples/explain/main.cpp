// Answers "what would the library do with this shape, and why" from a shell. See docs/tool.md.
#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "command.hpp"

namespace {

enum Status : std::uint8_t { answered = 0, refused = 1, wrong_usage = 2, cannot_write = 3 };

std::string example_of(const Command& command) {
  return std::string{"$ dispatchplan "} + command.name + ' ' + command.example + '\n';
}

/// CLI11 sorts the words, and leaves their meaning to `Flags`: its own numbers may be octal.
void add_flag(CLI::App& app, const Flag& flag, Flags& flags) {
  const auto keep = [&flags, name = flag.name](const CLI::results_t& values) {
    for (const std::string& value : values) {
      // CLI11 takes the next word as the value, whatever it is.
      if (value.rfind("--", 0) != 0 && value != "-h") continue;
      throw UsageError{std::string{name} + " needs a value, but is followed by '" + value + "'"};
    }
    flags.given[name] = values;
    return true;
  };
  if (*flag.value == '\0') {
    app.add_flag_callback(flag.name, [keep] { keep({""}); }, flag.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(flag.name, CLI::callback_t{keep}, flag.help);
  option->type_name(flag.value)->required(flag.use == Use::required);
  if (flag.use == Use::repeated) option->take_all();
}

/// The message may quote the user, so only printable ASCII gets through.
Status complain(std::string message, Status status = wrong_usage) {
  std::replace_if(message.begin(), message.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  std::fprintf(stderr, "dispatchplan: %s\n", message.c_str());
  return status;
}

/// Writes a whole file, or else removes what it wrote. Returns the `errno` of a failure, or 0.
int save(const std::string& path, const std::string& content) {
#ifdef SIGXFSZ
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then fails the write, and not the process.
#endif
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return errno;
  int fault = std::fputs(content.c_str(), file) < 0 ? errno : 0;
  if (std::fclose(file) != 0 && fault == 0) fault = errno;
  std::error_code ignored;
  if (fault != 0 && std::filesystem::is_regular_file(path, ignored)) {
    std::filesystem::remove(std::filesystem::canonical(path, ignored), ignored);
  }
  return fault;
}

/// Adds an `assumed_` key for each assumption. They follow a refusal, or else the first four lines
/// of an answer, which hold its gist.
std::string with_assumptions(const Report& report, const Flags& flags) {
  Report assumptions;
  for (const auto& [flag, value] : flags.assumed) {
    std::string key = "assumed_" + flag.substr(2);
    std::replace(key.begin(), key.end(), '-', '_');
    assumptions.add(key, value);
  }
  std::string text = report.text;
  size_t end = 0;
  for (int line = 0; end < text.size() && (report.refused || line < 4); ++line) {
    end = text.find('\n', end) + 1;
  }
  return text.insert(end, assumptions.text);
}

Status print(const Report& report, const Flags& flags) {
  if (std::fputs(with_assumptions(report, flags).c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    std::perror("dispatchplan: cannot write the output");
    return cannot_write;
  }
  return report.refused ? refused : answered;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<Command> commands = basic_commands();
  commands.insert(commands.end(), {elementwise_command(), reduce_command(), gather_command(),
                                   chunked_command(), gemm_command()});
  for (const Command& command : model_commands()) {
    commands.push_back(command);
  }

  CLI::App app{"Shows what dispatchplan would do with a shape, as key=value lines.",
               "dispatchplan"};
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "dispatchplan " + std::to_string(DISPATCHPLAN_VERSION_MAJOR) +
                                        '.' + std::to_string(DISPATCHPLAN_VERSION_MINOR) + '.' +
                                        std::to_string(DISPATCHPLAN_VERSION_PATCH));
  Flags flags;
  Report report;
  std::string examples;
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    for (const Flag& flag : command.flags) {
      add_flag(*parser, flag, flags);
    }
    parser->footer(example_of(command))->callback([&] { report = command.run(flags); });
    examples += example_of(command) + '\n';
  }
  app.footer(examples +
             "Exit status: 0 for a plan or a skip, 1 for a refusal, 2 for wrong usage, "
             "3 for a failed write.");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) return complain("name a command; --help lists them");
    flags.reject_unread();
    if (flags.has("--svg") && (flags.text("--svg").empty() || flags.text("--svg")[0] == '-')) {
      flags.reject("--svg",
                   "a file; standard output holds the keys, and a name that starts with '-' needs "
                   "'./' before it");
    }
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const std::runtime_error& error) {  // CLI11's, or a UsageError.
    return complain(error.what());
  }
  if (!report.picture.empty()) {
    const std::string& path = flags.text("--svg");
    if (const int fault = save(path, report.picture)) {
      return complain("--svg: cannot write '" + path + "': " + std::strerror(fault), cannot_write);
    }
  }
  return print(report, flags);
}
