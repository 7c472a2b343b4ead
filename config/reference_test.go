package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/reference.md"
	want := "# Reference\n\nEvery key of a config. `go test ./config -run Reference -update` writes this page from the loader's types.\n\n" + referenceTables(StepKinds)
	if *update {
		must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	page, err := os.ReadFile(path)
	must(t, err)
	if string(page) != want {
		t.Error("docs/reference.md is stale; run: go test ./config -run Reference -update")
	}
}

// referenceTables returns Markdown tables of every key, one table for each kind of map.
func referenceTables(steps []StepKind) string {
	type table struct {
		title string
		shape *shape
	}
	tables := []table{{"Top level", configShape(steps)}}
	titles := map[*shape]string{}
	var b strings.Builder
	for i := 0; i < len(tables); i++ {
		t := tables[i]
		fmt.Fprintf(&b, "## %s\n\n", t.title)
		if t.shape.short != nil {
			fmt.Fprintf(&b, "A bare value stands for `%s`.\n\n", t.shape.short.name)
		}
		b.WriteString("| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |\n")
		link := func(s *shape) string {
			if titles[s] == "" {
				titles[s] = titleOf(s.name)
				tables = append(tables, table{titles[s], s})
			}
			return fmt.Sprintf("[%s](#%s)", titles[s], strings.ToLower(strings.ReplaceAll(titles[s], " ", "-")))
		}
		for _, k := range t.shape.keys {
			fallback := ""
			if k.required {
				fallback = "required"
			} else if k.defaultText != "" {
				fallback = "`" + k.defaultText + "`"
			}
			doc := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace(k.doc)
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", k.name, typeName(k.shape, k, link), fallback, doc)
		}
		b.WriteByte('\n')
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func typeName(s *shape, k *key, link func(*shape) string) string {
	switch {
	case s.form == listForm:
		return "list of " + typeName(s.elem, k, link)
	case s.form == mapForm:
		return "map of " + typeName(s.elem, k, link)
	case s.form == structForm && len(s.keys) == 0:
		return "`" + s.word + "`"
	case s.isSwitch:
		return link(s) + ", `true` or `false`"
	case s.word != "":
		return link(s) + " or `" + s.word + "`"
	case s.form == structForm:
		return link(s)
	case len(k.enum) > 0:
		return "`" + strings.Join(k.enum, "`, `") + "`"
	case s.form == nodeForm:
		return k.is
	}
	return strings.TrimPrefix(s.wanted(), "a ")
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)

// titleOf puts spaces in a type's name: "HTTP Step".
func titleOf(name string) string { return wordStart.ReplaceAllString(name, "$1$3 $2$4") }
