package schema

import (
	"strings"

	"mcpproxy/internal/protocol"
)

// dialect is a version of JSON Schema.
type dialect int

const (
	draft4    dialect = 4
	draft6    dialect = 6
	draft7    dialect = 7
	draft2019 dialect = 2019
	draft2020 dialect = 2020
)

var dialectURLs = map[dialect]string{
	draft4:    "http://json-schema.org/draft-04/schema#",
	draft6:    "http://json-schema.org/draft-06/schema#",
	draft7:    "http://json-schema.org/draft-07/schema#",
	draft2019: "https://json-schema.org/draft/2019-09/schema",
	draft2020: "https://json-schema.org/draft/2020-12/schema",
}

func parseDialect(address string) (dialect, bool) {
	bare := func(address string) string {
		_, rest, _ := strings.Cut(address, "://")
		return strings.TrimSuffix(rest, "#")
	}
	for d, known := range dialectURLs {
		if bare(known) == bare(address) {
			return d, true
		}
	}
	return draft2020, false
}

// shape is what a keyword's value looks like.
type shape int

const (
	unknown shape = iota
	anything
	text
	flag
	number
	count
	list
	names
	namesByKey
	typeNames
	reference
	oneSchema
	schemaList
	schemaMap
)

// role is what a keyword is for.
type role int

const (
	assertion role = iota
	annotation
	// structure keywords name and hold schemas, and have no place in a document whose references are rewritten.
	structure
)

type keyword struct {
	shape shape
	role  role
	scope scope
	// since and until are the first and last dialects that have it; zero is no limit.
	since, until dialect
}

func (k keyword) in(d dialect) bool {
	return k.shape != unknown && d >= k.since && (k.until == 0 || d <= k.until)
}

var keywords = map[string]keyword{
	"$schema":          {shape: text, role: structure},
	"id":               {shape: text, role: structure, until: draft4},
	"$id":              {shape: text, role: structure, since: draft6},
	"$anchor":          {shape: text, role: structure, since: draft2019},
	"$dynamicAnchor":   {shape: text, role: structure, since: draft2020},
	"$recursiveAnchor": {shape: flag, role: structure, since: draft2019, until: draft2019},
	"$vocabulary":      {shape: anything, role: structure, since: draft2019},
	"$defs":            {shape: schemaMap, role: structure},
	"definitions":      {shape: schemaMap, role: structure},

	"$comment":         {shape: text, role: annotation},
	"title":            {shape: text, role: annotation},
	"description":      {shape: text, role: annotation},
	"default":          {shape: anything, role: annotation},
	"examples":         {shape: list, role: annotation},
	"deprecated":       {shape: flag, role: annotation},
	"readOnly":         {shape: flag, role: annotation},
	"writeOnly":        {shape: flag, role: annotation},
	"contentEncoding":  {shape: text, role: annotation},
	"contentMediaType": {shape: text, role: annotation},
	"contentSchema":    {shape: oneSchema, role: annotation},

	"$ref":          {shape: reference},
	"$dynamicRef":   {shape: reference, since: draft2020},
	"$recursiveRef": {shape: reference, since: draft2019, until: draft2019},
	"allOf":         {shape: schemaList, scope: onValue},
	"anyOf":         {shape: schemaList, scope: onValue},
	"oneOf":         {shape: schemaList, scope: onValue},
	"not":           {shape: oneSchema, scope: onValue},
	"if":            {shape: oneSchema, scope: onValue, since: draft7},
	"then":          {shape: oneSchema, scope: onValue, since: draft7},
	"else":          {shape: oneSchema, scope: onValue, since: draft7},

	"type":             {shape: typeNames},
	"enum":             {shape: list},
	"const":            {shape: anything, since: draft6},
	"minimum":          {shape: number},
	"maximum":          {shape: number},
	"exclusiveMinimum": {shape: number},
	"exclusiveMaximum": {shape: number},
	"multipleOf":       {shape: number},
	"minLength":        {shape: count},
	"maxLength":        {shape: count},
	"pattern":          {shape: text},
	"format":           {shape: text},

	"items":            {shape: oneSchema, scope: onChosen},
	"prefixItems":      {shape: schemaList, scope: onChosen, since: draft2020},
	"additionalItems":  {shape: oneSchema, scope: onChosen, until: draft2019},
	"unevaluatedItems": {shape: oneSchema, scope: onAny, since: draft2019},
	"contains":         {shape: oneSchema, scope: onAny, since: draft6},
	"minContains":      {shape: count, since: draft2019},
	"maxContains":      {shape: count, since: draft2019},
	"minItems":         {shape: count},
	"maxItems":         {shape: count},
	"uniqueItems":      {shape: flag},

	"properties":            {shape: schemaMap, scope: onChosen},
	"patternProperties":     {shape: schemaMap, scope: onChosen},
	"additionalProperties":  {shape: oneSchema, scope: onChosen},
	"unevaluatedProperties": {shape: oneSchema, scope: onAny, since: draft2019},
	"propertyNames":         {shape: oneSchema, scope: onKeys, since: draft6},
	"required":              {shape: names},
	"minProperties":         {shape: count},
	"maxProperties":         {shape: count},
	"dependencies":          {shape: schemaMap, scope: onValue, until: draft7},
	"dependentSchemas":      {shape: schemaMap, scope: onValue, since: draft2019},
	"dependentRequired":     {shape: namesByKey, since: draft2019},
}

func isKeyword(m protocol.Member) bool {
	return keywords[m.Name].in(draft2020) || m.Name == "optional" || strings.HasPrefix(m.Name, "x-")
}

// scope is the part of a value that a keyword's subschemas apply to.
type scope int

const (
	onValue scope = 1 << iota
	onKeys
	// onChosen is the fields or items that a name, a pattern or a position picks; onAny may be any of them.
	onChosen
	onAny
	anywhere = onValue | onKeys | onChosen | onAny
)

// CheckFormat is the keyword that, when false, has the format beside it only published.
const CheckFormat = "x-check-format"

// IsStandardFormat reports whether values are checked against a format. Any other format is only published.
func IsStandardFormat(name string) bool {
	switch name {
	case "date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference",
		"iri", "iri-reference", "uri-template", "uuid", "json-pointer", "relative-json-pointer", "regex":
		return true
	}
	return false
}
