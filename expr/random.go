package expr

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/brianvoe/gofakeit/v7"
	"github.com/google/uuid"
)

// Random is where uuid, fake and example get their values.
type Random interface {
	// Rand gives a seeded generator, or nil if values need not repeat.
	Rand() *rand.Rand
	// Example gives a value that fits the route's result.
	Example() (any, error)
}

// SetRandom sets the scope's Random. A fork does not inherit it, since a generator serves one goroutine.
func (s *Scope) SetRandom(random Random) { s.random = random }

func (s *Scope) seededRand() *rand.Rand {
	if s.random == nil {
		return nil
	}
	return s.random.Rand()
}

// clockTime replaces the real time with that of a Random that keeps its own, in the same zone.
func clockTime(now, scope any) any {
	if clock, ok := scope.(*Scope).random.(interface{ Now() time.Time }); ok {
		return clock.Now().In(now.(time.Time).Location())
	}
	return now
}

func newUUID(s *Scope, _ []any) any {
	r := s.seededRand()
	if r == nil {
		return uuid.NewString()
	}
	random := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Uint64()), r.Uint64())
	return must(uuid.NewRandomFromReader(strings.NewReader(string(random)))).String()
}

func example(s *Scope, _ []any) any {
	if s.random == nil {
		return raise("example() can be used only in a route")
	}
	return must(s.random.Example())
}

// fakes has what fake can make. Hosts and addresses are from the ranges kept for documentation, so that a mock's
// answer leads nowhere.
var fakes = map[string]func(*gofakeit.Faker) any{
	"name":       func(f *gofakeit.Faker) any { return f.Name() },
	"first_name": func(f *gofakeit.Faker) any { return f.FirstName() },
	"last_name":  func(f *gofakeit.Faker) any { return f.LastName() },
	"username":   func(f *gofakeit.Faker) any { return f.Username() },
	"email":      func(f *gofakeit.Faker) any { return strings.ToLower(f.FirstName()) + f.Numerify("##") + "@example.com" },
	"phone":      func(f *gofakeit.Faker) any { return f.Numerify("+1-202-555-01##") },
	"company":    func(f *gofakeit.Faker) any { return f.Company() },
	"job":        func(f *gofakeit.Faker) any { return f.JobTitle() },
	"product":    func(f *gofakeit.Faker) any { return f.ProductName() },
	"price":      func(f *gofakeit.Faker) any { return float64(f.IntRange(100, 99999)) / 100 },
	"currency":   func(f *gofakeit.Faker) any { return f.CurrencyShort() },
	"address":    func(f *gofakeit.Faker) any { return f.Address().Address },
	"street":     func(f *gofakeit.Faker) any { return f.Street() },
	"city":       func(f *gofakeit.Faker) any { return f.City() },
	"zip":        func(f *gofakeit.Faker) any { return f.Zip() },
	"country":    func(f *gofakeit.Faker) any { return f.Country() },
	"url":        func(f *gofakeit.Faker) any { return "https://example.com/" + f.Lexify("????????") },
	"ipv4":       func(f *gofakeit.Faker) any { return fmt.Sprint("192.0.2.", f.IntRange(1, 254)) },
	"uuid":       func(f *gofakeit.Faker) any { return f.UUID() },
	"color":      func(f *gofakeit.Faker) any { return f.SafeColor() },
	"word":       func(f *gofakeit.Faker) any { return f.Noun() },
	"sentence":   func(f *gofakeit.Faker) any { return f.Sentence() },
	"paragraph":  func(f *gofakeit.Faker) any { return f.Paragraph() },
	"int":        func(f *gofakeit.Faker) any { return f.IntRange(1, 1000) },
	"bool":       func(f *gofakeit.Faker) any { return f.Bool() },
	"date":       func(f *gofakeit.Faker) any { return fakeTime(f).Format(time.DateOnly) },
	"date_time":  func(f *gofakeit.Faker) any { return fakeTime(f).Format(time.RFC3339) },
}

// fakeTime reads no clock, so that a seed gives the same on any day.
func fakeTime(f *gofakeit.Faker) time.Time {
	return time.Date(2020, 1, 1, 0, 0, f.IntRange(0, 6*365*24*3600), 0, time.UTC)
}

func unknownFake(kind any) error {
	kinds := slices.Sorted(maps.Keys(fakes))
	return fmt.Errorf("fake can't make %q; it makes %s", fmt.Sprint(kind), strings.Join(kinds, ", "))
}

func fake(s *Scope, args []any) any {
	kind, _ := args[0].(string)
	if fakes[kind] == nil {
		return raise("%w", unknownFake(args[0]))
	}
	var source rand.Source = rand.NewPCG(rand.Uint64(), rand.Uint64())
	if r := s.seededRand(); r != nil {
		source = r
	}
	return fakes[kind](gofakeit.NewFaker(source, false))
}
