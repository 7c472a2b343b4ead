// Package search ranks short documents, such as the descriptions of tools, for a query in plain words. It uses BM25.
package search

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// These were chosen by BenchmarkRecall.
const (
	// saturation and lengthPenalty are BM25's k1 and b.
	saturation, lengthPenalty = 2.0, 0.5
	// nameWeight is how many times a word of a name or a title counts.
	nameWeight = 3
	// gramWeight is what a word's n-grams count for beside its stem, before it is divided by the root of their number.
	gramWeight = 0.5
)

// synonymWeight is what another word for the query's verb counts for beside that verb.
const synonymWeight = 0.7

// Document is one thing to find.
type Document struct {
	// Name is unique. A query that is just this, or its words, finds the document first.
	Name, Title string
	// Text is all else that describes it. Its first sentence and the title are headings: a query that has just the words of
	// a heading, in their order, finds the document ahead of those that only use these words a lot.
	Text string
}

// Index finds documents. It is never changed, and so is safe for concurrent use.
type Index struct {
	// names has the position of each document, and termIDs that of each term in postings.
	names    map[string]int
	termIDs  map[string]int32
	postings [][]posting
	// headings has the documents with each heading, by the ids of its stems.
	headings map[string][]int
	size     int
}

// posting is what one term adds to the score of one document.
type posting struct {
	document int32
	score    float32
}

// New indexes documents.
func New(documents []Document) *Index {
	x := &Index{names: make(map[string]int, len(documents)), termIDs: map[string]int32{}, headings: map[string][]int{}, size: len(documents)}
	b := builder{Index: x, known: map[string][]int32{}}
	lengths := make([]float64, len(documents))
	for i, d := range documents {
		// A name as it is written wins over another that has the same words.
		if _, taken := x.names[asWords(d.Name)]; !taken {
			x.names[asWords(d.Name)] = i
		}
		x.names[d.Name] = i
		lengths[i] = float64(b.count(i, d.Name, nameWeight) + b.count(i, d.Title, nameWeight) + b.count(i, d.Text, 1))
		firstLine, _, _ := strings.Cut(d.Text, "\n")
		b.addHeading(i, d.Title)
		firstSentence, _, _ := strings.Cut(firstLine, ". ")
		b.addHeading(i, firstSentence)
	}
	b.score(lengths)
	return x
}

// builder fills an index. Until score is called, each posting has its term's count in place of a score.
type builder struct {
	*Index
	// known has the terms of each word that was seen, since stemming is the slow part.
	known map[string][]int32
}

// count adds the terms of a text to the latest document, and gives the number of its words that are not stop words.
func (b *builder) count(document int, text string, weight float32) (length int) {
	for word := range words(text) {
		ids := b.termsOf(word)
		if ids != nil {
			length++
		}
		for _, id := range ids {
			if list := b.postings[id]; len(list) > 0 && list[len(list)-1].document == int32(document) {
				list[len(list)-1].score += weight
			} else {
				b.postings[id] = append(list, posting{int32(document), weight})
			}
		}
	}
	return length
}

func (b *builder) addHeading(document int, heading string) {
	var key []byte
	for word := range words(heading) {
		if ids := b.termsOf(word); ids != nil {
			key = appendStem(key, ids[0])
		}
	}
	if key != nil {
		b.headings[string(key)] = append(b.headings[string(key)], document)
	}
}

// appendStem adds to the key of a heading.
func appendStem(key []byte, id int32) []byte { return binary.AppendVarint(key, int64(id)) }

func (b *builder) termsOf(word string) []int32 {
	ids, seen := b.known[word]
	if seen {
		return ids
	}
	for _, term := range terms(word) {
		id, seen := b.termIDs[term]
		if !seen {
			id = int32(len(b.postings))
			b.termIDs[term], b.postings = id, append(b.postings, nil)
		}
		ids = append(ids, id)
	}
	b.known[word] = ids
	return ids
}

// score turns counts into scores. Lengths has the number of words in each document.
func (b *builder) score(lengths []float64) {
	var average float64
	for _, length := range lengths {
		average += length / float64(len(lengths))
	}
	for _, list := range b.postings {
		having := float64(len(list))
		rarity := math.Log(1 + (float64(b.size)-having+0.5)/(having+0.5))
		for i, p := range list {
			count, relativeLength := float64(p.score), lengths[p.document]/average
			list[i].score = float32(rarity * count * (saturation + 1) / (count + saturation*(1-lengthPenalty+lengthPenalty*relativeLength)))
		}
	}
}

// Search gives the positions of up to limit documents that match a query, best first, and the earlier of two equals first.
// It gives only those that visible accepts, and asks that only about documents which score well enough.
func (x *Index) Search(query string, limit int, visible func(document int) bool) []int {
	scores := x.scores(query)
	best := make([]int, 0, limit+1)
	var toBeat float32
	for document, score := range scores {
		if score <= toBeat || !visible(document) {
			continue
		}
		place := len(best)
		for place > 0 && scores[best[place-1]] < score {
			place--
		}
		if best = slices.Insert(best, place, document); len(best) >= limit && limit > 0 {
			toBeat = scores[best[limit-1]]
		}
		best = best[:min(len(best), limit)]
	}
	return best
}

// scores gives one for each document. A term counts once, however often the query has it.
func (x *Index) scores(query string) []float32 {
	scores, counted := make([]float32, x.size), map[int32]bool{}
	add := func(term string, weight float32) {
		if id, indexed := x.termIDs[term]; indexed && !counted[id] {
			counted[id] = true
			for _, p := range x.postings[id] {
				scores[p.document] += weight * p.score
			}
		}
	}
	var heading []byte
	var others []string
	for word := range words(query) {
		all := terms(word)
		for i, term := range all {
			id, indexed := x.termIDs[term]
			if !indexed {
				id = -1
			}
			if i == 0 {
				heading = appendStem(heading, id)
			}
			weight := float32(1)
			if i > 0 {
				weight = float32(gramWeight / math.Sqrt(float64(len(all)-1)))
			}
			add(term, weight)
		}
		others = append(others, synonyms(word)...)
	}
	for _, word := range others {
		add(terms(word)[0], synonymWeight)
	}
	if documents := x.headings[string(heading)]; documents != nil {
		lead := slices.Max(scores)
		for _, document := range documents {
			scores[document] += lead
		}
	}
	document, named := x.names[strings.TrimSpace(query)]
	if !named {
		document, named = x.names[asWords(query)]
	}
	if named {
		scores[document] = math.MaxFloat32
	}
	return scores
}
