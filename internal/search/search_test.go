package search

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func everything(int) bool { return true }

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"getHTTPHeader2":           "get HTTP Header 2",
		"listURLs of_a-repo/{id}.": "list URLs of a repo id",
		"größeÄndern, 天気API":       "größe Ändern 天 気 API",
		" \xff- ":                  "",
	} {
		if got := strings.Join(slices.Collect(words(text)), " "); got != want {
			t.Errorf("%q is split into %q, want %q", text, got, want)
		}
	}
}

func TestRanking(t *testing.T) {
	documents := []Document{
		{Name: "notify", Text: "Tell the owner when an invoice is created"},
		{Name: "createInvoice", Text: "Bill a customer"},
		{Name: "op3", Title: "Weatherforecast"},
		{Name: "op4", Text: "Archive a repository"},
		{Name: "get_all_items", Title: "Get items"},
		{Name: "get_items"},
		{Name: "me", Text: "天気予報"},
		{Name: "closeLedgerPage", Text: "Close a page of the ledger"},
		{Name: "op8", Text: "Close the ledger. It is final.\nNothing can be booked afterwards."},
		{Name: "turn_on"}, {Name: "turn_off"}, {Name: "who_am_i"},
	}
	index := New(documents)
	for query, want := range map[string]string{
		"creating invoices": "createInvoice notify",
		"forecast":          "op3",
		"repo":              "op4",
		"天気":                "me",
		"when is the":       "",
		"?":                 "",
		"getting items":     "get_all_items get_items",
		"turn it off":       "turn_off turn_on",
		"turn it on":        "turn_on turn_off",
		"Who am I?":         "who_am_i",
		" get_items ":       "get_items get_all_items",
		"me":                "me",
		"closing a ledger":  "op8 closeLedgerPage",
		"close ledger zzz":  "closeLedgerPage op8",
	} {
		var got []string
		for _, i := range index.Search(query, 5, everything) {
			got = append(got, documents[i].Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
	if got := New(nil).Search("anything at all", 5, everything); len(got) > 0 {
		t.Errorf("an empty index finds %v", got)
	}
}

func TestLimitAndVisibilityKeepTheOrder(t *testing.T) {
	rng, vocabulary := rand.New(rand.NewPCG(1, 2)), strings.Fields("list get create delete user team issue label comment release")
	sentence := func() (text string) {
		for range 1 + rng.IntN(6) {
			text += vocabulary[rng.IntN(len(vocabulary))] + " "
		}
		return text
	}
	documents := make([]Document, 100)
	for i := range documents {
		documents[i] = Document{Name: strconv.Itoa(i), Text: sentence()}
	}
	index := New(documents)
	for range 500 {
		query, limit, hiddenEvery := sentence(), rng.IntN(20), 1+rng.IntN(5)
		visible := func(i int) bool { return i%hiddenEvery != 0 }
		scores := index.scores(query)
		var want []int
		for i, score := range scores {
			if score > 0 && visible(i) {
				want = append(want, i)
			}
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		if got, want := index.Search(query, limit, visible), want[:min(limit, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("%q finds %v, want %v", query, got, want)
		}
	}
}
