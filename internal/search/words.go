package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// stopWords are English articles, pronouns, auxiliaries, prepositions and the like, and what an apostrophe leaves over.
// Each has a space on both sides. "Off", "out" and "down" are not among them, since they tell turn_off from turn_on.
const stopWords = " a about above after again against all also am an and any anyone anything are as at be because been before being" +
	" below between both but by can could did do does doing during each either else ever every few for from further had has have" +
	" having he her here hers herself him himself his how however i if in into is it its itself just may me might more most much many" +
	" must my myself neither no nor not of on once only onto or other others our ours ourselves over own per same shall she" +
	" should so some someone something such than that the their theirs them themselves then there these they this those though through" +
	" to too under until up upon us very via was we were what when where whether which while who whom whose why will with within" +
	" without would yet you your yours yourself yourselves s t d m ll re ve don "

// verbGroups are the words by which APIs and their users name the four things that are done to a record.
var verbGroups = [][]string{
	{"create", "add", "new"}, {"get", "read", "fetch", "retrieve", "show"}, {"update", "edit", "change", "modify"}, {"delete", "remove"},
}

// synonyms gives the other words of a word's group, if it is in one.
func synonyms(word string) []string {
	word = strings.ToLower(word)
	for _, group := range verbGroups {
		if i := slices.Index(group, word); i >= 0 {
			return slices.Concat(group[:i], group[i+1:])
		}
	}
	return nil
}

const (
	// gramLength is the number of letters in an n-gram.
	gramLength = 4
	// maxWordBytes is more than any word has. What is longer is some kind of data.
	maxWordBytes = 64
)

// words splits a text at all but letters and digits, and within names such as getHTTPHeader2.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }) {
			start, last := 0, rune(0)
			for i, r := range field {
				if i > 0 && startsWord(last, r, field[i+utf8.RuneLen(r):]) {
					if !yield(field[start:i]) {
						return
					}
					start = i
				}
				last = r
			}
			if !yield(field[start:]) {
				return
			}
		}
	}
}

// asWords gives the words of a text in lower case, with spaces between them.
func asWords(text string) string {
	return strings.ToLower(strings.Join(slices.Collect(words(text)), " "))
}

// startsWord reports whether r, between last and rest, is the first letter of a word.
func startsWord(last, r rune, rest string) bool {
	switch {
	case unicode.IsDigit(last) != unicode.IsDigit(r), unspaced(last), unspaced(r):
		return true
	case !unicode.IsUpper(r):
		return false
	case !unicode.IsUpper(last):
		return true
	}
	// Two small letters must follow, so that HTTPHeader is split and URLs is not.
	first, size := utf8.DecodeRuneInString(rest)
	second, _ := utf8.DecodeRuneInString(rest[size:])
	return unicode.IsLower(first) && unicode.IsLower(second)
}

// unspaced reports whether a letter is of a script that has no spaces between words. Each such letter counts as a word.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// terms gives what a word is indexed and looked up by: its stem, and then the n-grams of that, through which "repo"
// finds "repository" and "forecast" finds "weatherforecast". It gives nil for a stop word.
func terms(word string) []string {
	word = strings.ToLower(word)
	if len(word) > maxWordBytes || strings.Contains(stopWords, " "+word+" ") {
		return nil
	}
	stemmer := snowballstem.NewEnv(word)
	english.Stem(stemmer)
	stem := stemmer.Current()
	all, letters := []string{"=" + stem}, []rune("<"+stem+">") // the marks keep a stem and an n-gram of equal letters apart
	for i := 0; i+gramLength <= len(letters); i++ {
		all = append(all, string(letters[i:i+gramLength]))
	}
	return all
}
