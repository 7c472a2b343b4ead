package schema

import (
	"slices"

	"mcpproxy/internal/protocol"
)

// Types is a set of JSON types. The type "number" is IntegerType and FractionType together.
type Types uint8

// The JSON types. FractionType is a number that is not whole.
const (
	StringType Types = 1 << iota
	IntegerType
	FractionType
	BooleanType
	ObjectType
	ArrayType
	NullType
	NumberType = IntegerType | FractionType
	AnyType    = NullType<<1 - 1
)

var typeList = []string{"string", "integer", "number", "boolean", "object", "array", "null"}

// typeNamed gives no types for a name that is not one.
func typeNamed(name string) Types {
	if name == "number" {
		return NumberType
	}
	if i := slices.Index(typeList, name); i >= 0 {
		return 1 << i
	}
	return 0
}

func typesNamed(names []string) (t Types) {
	for _, name := range names {
		t |= typeNamed(name)
	}
	return t
}

// Names gives the types as the "type" keyword spells them.
func (t Types) Names() (names []string) {
	if t&FractionType != 0 {
		t &^= IntegerType
	}
	for i, name := range typeList {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// TypesOf gives the types that v may have. How a number is held does not tell whether it is whole.
func TypesOf(v any) Types {
	switch v.(type) {
	case int, float64, protocol.Number:
		return NumberType
	}
	return typeNamed(protocol.TypeName(v))
}
