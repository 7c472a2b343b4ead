package e2e

import (
	"strings"
	"testing"
)

func TestCallReachesPromptsAndResources(t *testing.T) {
	t.Parallel()
	s := setup{Config: `
tools:
  both: {respond: the tool}
prompts:
  both: {respond: the prompt}
  greet: {params: {who: string}, respond: "Greet ${{ params.who }}"}
resources:
  notes://{id}: {respond: "Note ${{ params.id }}"}
`}
	wantText(t, runCLI(t, s, "call", "greet", `{"who":"all"}`).wantExit(t, 0).Stdout, "Greet all")
	wantText(t, runCLI(t, s, "call", "both").wantExit(t, 0).Stdout, "the tool")
	wantText(t, runCLI(t, s, "call", "--prompt", "both").wantExit(t, 0).Stdout, "the prompt")
	wantText(t, runCLI(t, s, "call", "notes://7").wantExit(t, 0).Stdout, "Note 7")
	wantText(t, runCLI(t, s, "call", "other://7").wantExit(t, 1).Stderr, "Resource not found")
}

func TestCallAsksAtTheTerminal(t *testing.T) {
	t.Parallel()
	typing := func(config, typed string, args ...string) runResult {
		cmd := setup{Config: config}.command(testContext(t), t, append([]string{"call"}, args...)...)
		cmd.Stdin = strings.NewReader(typed)
		return runToEnd(t, cmd)
	}
	notes, all := example(t, "confirm.yaml"), example(t, "conformance.yaml")
	wantText(t, typing(notes, "y\n", "delete_note", `{"id":"ideas"}`).wantExit(t, 0).Stdout, "Deleted")
	wantText(t, typing(notes, "\n", "delete_note", `{"id":"ideas"}`).wantExit(t, 1).Stdout, "declined")
	wantText(t, typing(notes, "", "delete_note", `{"id":"ideas"}`).wantExit(t, 1).Stdout, "cancelled")

	corrected := typing(askingConfig, "many\n9\n3\n\n", "order").wantExit(t, 0)
	wantJSON(t, []byte(corrected.Stdout), `{"structuredContent":{"amount":{"n":3,"unit":"box"}}}`)
	wantEqual(t, "the number of tries", strings.Count(corrected.Stderr, "n (integer): "), 3)

	wantText(t, typing(all, "007\n\n1.5\npending\nn\n", "test_elicitation_sep1034_defaults").wantExit(t, 0).Stdout,
		`\"name\":\"007\"`, `\"age\":30`, `\"score\":1.5`, `\"verified\":false`)
	choices := typing(all, "\nvalue2\n\noption1, option3\n\n", "test_elicitation_sep1330_enums").wantExit(t, 0)
	wantText(t, choices.Stdout, `[\"option1\",\"option3\"]`, "value2")
	wantText(t, choices.Stderr, "titledSingle (value1, value2, value3)", "untitledMulti (any of option1, option2, option3)")
	wantText(t, typing(all, "me\nsome words\n", "test_input_required_result_multiple_inputs").wantExit(t, 0).Stdout, "me has 1 roots", "some words")
}
