package uri

import (
	"math/rand/v2"
	"testing"
)

func TestIndexGivesTheFirstThatFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func() (text string) {
		for range random.IntN(5) {
			text += string("ab/"[random.IntN(3)])
		}
		return text
	}
	found := 0
	for range 100 {
		var index Index[*Template]
		for range 8 {
			pattern, err := Parse("x://" + path() + []string{"{id}", "{+rest}", "{id}/b"}[random.IntN(3)])
			if err != nil {
				t.Fatal(err)
			}
			index.Add(pattern, pattern)
		}
		for range 20 {
			uri := "x://" + path()
			var want *Template
			for _, template := range index.templates {
				if _, ok := template.Match(uri); ok {
					want, found = template, found+1
					break
				}
			}
			if got, _ := index.Match(uri); got != want {
				t.Fatalf("%s went to %v, want %v", uri, got, want)
			}
		}
	}
	if found == 0 {
		t.Error("no URI fitted any template")
	}
}
