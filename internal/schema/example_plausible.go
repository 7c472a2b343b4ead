package schema

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var wordInName = regexp.MustCompile(`[A-Z]+s?\b|[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)

// meanings lists what a field's name may stand for, surest first: its last two words, and then each word from the
// end. Each also comes without a plural ending.
func meanings(name string) (all []string) {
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
	for _, meaning := range meanings(name) {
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
			return firstMoment, lastMoment
		}
	}
	return 1, 100
}

// Made-up times lie in 2024 and 2025, whatever the clock says, so that a seed repeats.
const firstMoment, lastMoment = 1704067200, 1767225599

func (m *maker) moment(layout string) string {
	return time.Unix(firstMoment+m.Int64N(lastMoment-firstMoment), 0).UTC().Format(layout)
}

func (m *maker) word() string { return letters(m.fake.NounConcrete()) }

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
func (m *maker) formatted(format string) string {
	switch format {
	case "date-time":
		return m.moment(time.RFC3339)
	case "date":
		return m.moment(time.DateOnly)
	case "time":
		return m.moment("15:04:05Z")
	case "duration":
		return fmt.Sprintf("PT%dM", 1+m.IntN(59))
	case "email", "idn-email":
		return letters(m.fake.FirstName()) + "." + letters(m.fake.LastName()) + "@example.com"
	case "hostname", "idn-hostname":
		return m.word() + ".example.com"
	case "ipv4":
		return fmt.Sprintf("%s.%d", pick(m.Rand, "192.0.2", "198.51.100", "203.0.113"), 1+m.IntN(254))
	case "ipv6":
		return fmt.Sprintf("2001:db8::%x", 1+m.IntN(0xffff))
	case "uri", "url", "iri", "uri-reference", "iri-reference":
		return fmt.Sprintf("https://example.com/%s/%d", m.word(), 1+m.IntN(999))
	case "uri-template":
		return "https://example.com/" + m.word() + "/{id}"
	case "uuid":
		return m.fake.UUID()
	case "json-pointer":
		return "/" + m.word()
	case "relative-json-pointer":
		return "0/" + m.word()
	case "regex":
		return "^" + m.word() + "$"
	case "byte", "base64":
		return base64.StdEncoding.EncodeToString([]byte(m.word()))
	case "int32", "int64":
		return fmt.Sprint(1 + m.IntN(9999))
	}
	return ""
}

// named gives text that suits the name of the field at a place.
func (m *maker) named(at *place) string {
	for _, meaning := range meanings(at.name) {
		switch meaning {
		case "email", "emailaddress", "mail":
			return m.formatted("email")
		case "url", "uri", "link", "href", "website", "homepage", "avatar":
			return m.formatted("uri")
		case "host", "hostname", "domain":
			return m.formatted("hostname")
		case "ip", "ipaddress":
			return m.formatted("ipv4")
		case "id", "uuid", "guid":
			return m.formatted("uuid")
		case "at", "time", "timestamp", "created", "updated", "modified", "expire":
			return m.formatted("date-time")
		case "date", "birthday":
			return m.formatted("date")
		case "firstname", "givenname":
			return m.fake.FirstName()
		case "lastname", "surname", "familyname":
			return m.fake.LastName()
		case "username", "login", "handle":
			return letters(m.fake.FirstName()) + m.fake.DigitN(2)
		case "name", "author", "owner", "customer":
			return m.fake.Name()
		case "company", "companyname", "organization":
			return m.fake.Company()
		case "product", "productname", "title", "subject":
			return m.fake.ProductName()
		case "description", "summary", "message", "text", "body", "comment", "note", "content":
			return m.fake.LoremIpsumSentence(6)
		case "phone", "phonenumber", "mobile":
			return fmt.Sprintf("+1-202-555-01%02d", m.IntN(100))
		case "city", "cityname":
			return m.fake.City()
		case "country", "countryname":
			return m.fake.Country()
		case "countrycode":
			return m.fake.CountryAbr()
		case "street", "address":
			return m.fake.Street()
		case "zip", "zipcode", "postcode", "postalcode":
			return m.fake.Zip()
		case "currency", "currencycode":
			return m.fake.CurrencyShort()
		case "language", "locale":
			return m.fake.LanguageAbbreviation()
		case "color", "colour":
			return m.fake.SafeColor()
		case "price", "amount":
			return fmt.Sprintf("%d.%02d", 5+m.IntN(495), m.IntN(100))
		case "status", "state":
			return pick(m.Rand, "active", "pending", "done")
		case "version":
			return m.fake.AppVersion()
		case "file", "filename", "path":
			return m.word() + ".txt"
		case "token", "hash", "cursor":
			return fmt.Sprintf("%016x", m.Uint64())
		}
	}
	return m.word()
}
