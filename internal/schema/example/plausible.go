package example

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var wordInName = regexp.MustCompile(`[A-Z]+s?\b|[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)

// nameHints lists what a field's name may stand for, most likely first: its last two words, and then each word from the
// end. Each also comes without a plural ending.
func nameHints(name string) (all []string) {
	words := wordInName.FindAllString(name, 8)
	if len(words) > 1 {
		words = append(words, words[len(words)-2]+words[len(words)-1])
	}
	for _, word := range slices.Backward(words) {
		word = strings.ToLower(word)
		all = append(all, word, strings.TrimSuffix(word, "s"))
	}
	return all
}

func plausibleRange(name string) (from, to int64) {
	for _, meaning := range nameHints(name) {
		switch meaning {
		case "id", "number":
			return 1, 9999
		case "price", "amount", "cost", "balance":
			return 5, 500
		case "age":
			return 18, 80
		case "year":
			return 2015, 2025
		case "month":
			return 1, 12
		case "day", "hour", "count", "quantity", "page", "limit":
			return 1, 20
		case "rating", "star", "priority", "version":
			return 1, 5
		case "lat", "latitude":
			return -90, 90
		case "lon", "lng", "longitude":
			return -180, 180
		case "port":
			return 1024, 9999
		case "at", "timestamp", "created", "updated":
			return earliestTime, latestTime
		}
	}
	return 1, 100
}

// Made-up times lie in 2024 and 2025, whatever the clock says, so that a seed repeats.
const earliestTime, latestTime = 1704067200, 1767225599

func (b *builder) randomTime(layout string) string {
	return time.Unix(earliestTime+b.Int64N(latestTime-earliestTime), 0).UTC().Format(layout)
}

func (b *builder) word() string { return letters(b.fake.NounConcrete()) }

func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// formatted gives text in a format, or "" for one that is not known. Hosts and addresses are those set aside for
// documentation, so that a client that follows one reaches nobody.
func (b *builder) formatted(format string) string {
	switch format {
	case "date-time":
		return b.randomTime(time.RFC3339)
	case "date":
		return b.randomTime(time.DateOnly)
	case "time":
		return b.randomTime("15:04:05Z")
	case "duration":
		return fmt.Sprintf("PT%dM", 1+b.IntN(59))
	case "email", "idn-email":
		return letters(b.fake.FirstName()) + "." + letters(b.fake.LastName()) + "@example.com"
	case "hostname", "idn-hostname":
		return b.word() + ".example.com"
	case "ipv4":
		return fmt.Sprintf("%s.%d", pick(b.Rand, "192.0.2", "198.51.100", "203.0.113"), 1+b.IntN(254))
	case "ipv6":
		return fmt.Sprintf("2001:db8::%x", 1+b.IntN(0xffff))
	case "uri", "url", "iri", "uri-reference", "iri-reference":
		return fmt.Sprintf("https://example.com/%s/%d", b.word(), 1+b.IntN(999))
	case "uri-template":
		return "https://example.com/" + b.word() + "/{id}"
	case "uuid":
		return b.fake.UUID()
	case "json-pointer":
		return "/" + b.word()
	case "relative-json-pointer":
		return "0/" + b.word()
	case "regex":
		return "^" + b.word() + "$"
	case "byte", "base64":
		return base64.StdEncoding.EncodeToString([]byte(b.word()))
	case "int32", "int64":
		return fmt.Sprint(1 + b.IntN(9999))
	}
	return ""
}

// textForName gives text that suits the name of the field at a location.
func (b *builder) textForName(at *location) string {
	for _, meaning := range nameHints(at.name) {
		switch meaning {
		case "email", "emailaddress", "mail":
			return b.formatted("email")
		case "url", "uri", "link", "href", "website", "homepage", "avatar":
			return b.formatted("uri")
		case "host", "hostname", "domain":
			return b.formatted("hostname")
		case "ip", "ipaddress":
			return b.formatted("ipv4")
		case "id", "uuid", "guid":
			return b.formatted("uuid")
		case "at", "time", "timestamp", "created", "updated", "modified", "expire":
			return b.formatted("date-time")
		case "date", "birthday":
			return b.formatted("date")
		case "firstname", "givenname":
			return b.fake.FirstName()
		case "lastname", "surname", "familyname":
			return b.fake.LastName()
		case "username", "login", "handle":
			return letters(b.fake.FirstName()) + b.fake.DigitN(2)
		case "name", "author", "owner", "customer":
			return b.fake.Name()
		case "company", "companyname", "organization":
			return b.fake.Company()
		case "product", "productname", "title", "subject":
			return b.fake.ProductName()
		case "description", "summary", "message", "text", "body", "comment", "note", "content":
			return b.fake.LoremIpsumSentence(6)
		case "phone", "phonenumber", "mobile":
			return fmt.Sprintf("+1-202-555-01%02d", b.IntN(100))
		case "city", "cityname":
			return b.fake.City()
		case "country", "countryname":
			return b.fake.Country()
		case "countrycode":
			return b.fake.CountryAbr()
		case "street", "address":
			return b.fake.Street()
		case "zip", "zipcode", "postcode", "postalcode":
			return b.fake.Zip()
		case "currency", "currencycode":
			return b.fake.CurrencyShort()
		case "language", "locale":
			return b.fake.LanguageAbbreviation()
		case "color", "colour":
			return b.fake.SafeColor()
		case "price", "amount":
			return fmt.Sprintf("%d.%02d", 5+b.IntN(495), b.IntN(100))
		case "status", "state":
			return pick(b.Rand, "active", "pending", "done")
		case "version":
			return b.fake.AppVersion()
		case "file", "filename", "path":
			return b.word() + ".txt"
		case "token", "hash", "cursor":
			return fmt.Sprintf("%016x", b.Uint64())
		}
	}
	return b.word()
}
