package search

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// BenchmarkRecall gives the share of the MetaTool set's queries whose tool is among the first five, for this package and
// for plain BM25. METATOOL_DIR names a clone of github.com/HowieHwong/MetaTool.
func BenchmarkRecall(b *testing.B) {
	documents, rows := readMetaTool(b)
	recall := func(search func(query string) []int) float64 {
		found := 0
		for _, row := range rows {
			if slices.ContainsFunc(search(row[0]), func(i int) bool { return documents[i].Name == row[1] }) {
				found++
			}
		}
		return float64(found) / float64(len(rows))
	}
	index, ours := New(documents), 0.0
	for b.Loop() {
		ours = recall(func(query string) []int { return index.Search(query, 5, everything) })
	}
	b.ReportMetric(ours, "recall@5")
	b.ReportMetric(recall(plainBM25(documents, 5)), "plain-recall@5")
	b.ReportMetric(float64(len(documents)), "tools")
	b.ReportMetric(float64(len(rows)), "queries")
}

// readMetaTool gives the set's tools, and its rows of a query and the name of the right tool.
func readMetaTool(b *testing.B) (documents []Document, rows [][]string) {
	dir := os.Getenv("METATOOL_DIR")
	if dir == "" {
		b.Skip("this benchmark needs METATOOL_DIR")
	}
	tools, toolsErr := os.ReadFile(filepath.Join(dir, "dataset/plugin_des.json"))
	queries, queriesErr := os.ReadFile(filepath.Join(dir, "dataset/data/all_clean_data.csv"))
	rows, rowsErr := csv.NewReader(bytes.NewReader(queries)).ReadAll()
	var descriptions map[string]string
	if err := cmp.Or(toolsErr, queriesErr, rowsErr, json.Unmarshal(tools, &descriptions)); err != nil {
		b.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		documents = append(documents, Document{Name: name, Text: descriptions[name]})
	}
	return documents, rows[1:]
}

// plainBM25 is the baseline: Okapi BM25 with k1 = 1.5 and b = 0.75, over runs of two or more letters and digits in lower case.
func plainBM25(documents []Document, limit int) func(query string) []int {
	const k1, b = 1.5, 0.75
	token := regexp.MustCompile(`[a-z0-9]{2,}`)
	split := func(text string) []string { return token.FindAllString(strings.ToLower(text), -1) }
	counts, lengths, average := map[string]map[int]float64{}, make([]float64, len(documents)), 0.0
	for i, d := range documents {
		for _, word := range split(d.Name + " " + d.Text) {
			if counts[word] == nil {
				counts[word] = map[int]float64{}
			}
			counts[word][i]++
			lengths[i]++
		}
		average += lengths[i] / float64(len(documents))
	}
	return func(query string) []int {
		scores := map[int]float64{}
		for _, word := range split(query) {
			having := float64(len(counts[word]))
			rarity := math.Log(1 + (float64(len(documents))-having+0.5)/(having+0.5))
			for i, count := range counts[word] {
				scores[i] += rarity * count * (k1 + 1) / (count + k1*(1-b+b*lengths[i]/average))
			}
		}
		best := slices.SortedFunc(maps.Keys(scores), func(x, y int) int { return cmp.Or(cmp.Compare(scores[y], scores[x]), x-y) })
		return best[:min(limit, len(best))]
	}
}
