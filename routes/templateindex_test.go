package routes

import (
	"math/rand/v2"
	"testing"
)

func TestTemplateIndexGivesTheFirstThatFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func() (text string) {
		for range random.IntN(5) {
			text += string("ab/"[random.IntN(3)])
		}
		return text
	}
	found := 0
	for range 100 {
		var index templateIndex
		for range 8 {
			pattern, err := parseURI("x://" + path() + []string{"{id}", "{+rest}", "{id}/b"}[random.IntN(3)])
			if err != nil {
				t.Fatal(err)
			}
			index.add(&Route{Name: pattern.Raw(), pattern: pattern})
		}
		for range 20 {
			uri := "x://" + path()
			var want *Route
			for _, route := range index.routes {
				if _, ok := route.pattern.match(uri); ok {
					want, found = route, found+1
					break
				}
			}
			if got, _ := index.match(uri); got != want {
				t.Fatalf("%s went to %v, want %v", uri, got, want)
			}
		}
	}
	if found == 0 {
		t.Error("no URI fitted any template")
	}
}
