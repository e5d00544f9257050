import type { Command, Option } from "commander";

export interface Completion {
  readonly word: string;
  readonly description: string;
}

/** The completions of the last word. With no candidates, the shell offers files. */
export function complete(program: Command, words: readonly string[]): Completion[] {
  const last = words.at(-1) ?? "";
  let command = program;
  let awaitsValue: Option | undefined;
  let positionals = 0;
  for (const word of words.slice(0, -1)) {
    // Bash makes three words of --flag=value.
    if (awaitsValue && word === "=") continue;
    if (awaitsValue) awaitsValue = undefined;
    else if (word.startsWith("-")) awaitsValue = takingValue(command, word);
    else {
      const subcommand = command.commands.find((each) => each.name() === word);
      if (subcommand) command = subcommand;
      else if (word !== "help") positionals++;
    }
  }

  const plain = (choices: readonly string[] = [], prefix = ""): Completion[] =>
    choices.map((choice) => ({ word: prefix + choice, description: "" }));
  const offered = (): Completion[] => {
    if (awaitsValue) return plain(awaitsValue.argChoices);
    const [, flag] = /^(--[^=]+)=/.exec(last) ?? [];
    if (flag) return plain(takingValue(command, flag)?.argChoices, `${flag}=`);
    if (last.startsWith("-"))
      return optionsOf(command).map(({ long, short, description }) => ({ word: long ?? short ?? "", description }));
    const subcommands = positionals === 0 ? command.createHelp().visibleCommands(command) : [];
    return [
      ...subcommands.map((each) => ({ word: each.name(), description: each.description() })),
      ...plain(command.registeredArguments[positionals]?.argChoices),
    ];
  };
  return offered().filter(({ word }) => last === "=" || word.startsWith(last));
}

function optionsOf(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function takingValue(command: Command, flag: string): Option | undefined {
  return optionsOf(command).find(({ long, short, required }) => required && (long === flag || short === flag));
}

/** Each script asks the program at every Tab, so it stays current after an upgrade. */
export const completionScripts = {
  bash: `_fleetsync() {
  local word _
  COMPREPLY=()
  while IFS=$'\\t' read -r word _; do
    COMPREPLY+=("$word")
  done < <(fleetsync __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _fleetsync fleetsync
`,
  zsh: `#compdef fleetsync
_fleetsync() {
  local -a candidates
  candidates=(\${(f)"$(fleetsync __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then
    candidates=("\${(@)candidates/$'\\t'/:}")
    _describe fleetsync candidates
  else
    _files
  fi
}
if [[ $funcstack[1] == _fleetsync ]]; then _fleetsync; else compdef _fleetsync fleetsync; fi
`,
  fish: `function __fleetsync_complete
    set -l current (commandline -ct)
    fleetsync __complete -- (commandline -opc)[2..] "$current" 2>/dev/null | string match -e ''
    or __fish_complete_path "$current"
end
complete -c fleetsync -f -a '(__fleetsync_complete)'
`,
};
