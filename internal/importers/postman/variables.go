package postman

import (
	"regexp"
	"strings"
)

const (
	// maxPasses is how deep Postman lets variables refer to variables.
	maxPasses = 19
	// maxGrowth bounds what variables add to one text, since those that refer to each other can multiply.
	maxGrowth = 1 << 20
)

var (
	reference = regexp.MustCompile(`\{\{([^{}]+)\}\}`)
	// typeName is what Postman writes for a value when it makes a collection from an OpenAPI document.
	typeName = regexp.MustCompile(`^<(string|integer|long|number|float|double|boolean|date|dateTime|uuid|email|uri|object|binary|byte)>$`)
)

// variables has the collection's own variables by name, less those that hold a credential.
type variables map[string]pair

func always(string) bool { return true }

// isCompound reports whether a variable stands for the others that its value refers to, and so is no param itself.
func (v variables) isCompound(name string) bool {
	return v.isConstant(name) && reference.MatchString(string(v[name].Value))
}

func (v variables) isConstant(name string) bool { return !v[name].setByScript }

// isPartOfPath reports whether a variable in a path looks like a fixed part of it, which no caller should choose.
func (v variables) isPartOfPath(name string) bool {
	return v.isConstant(name) && (strings.Contains(string(v[name].Value), "/") || strings.Contains(strings.ToLower(name), "version"))
}

// scriptSets finds the name in calls such as pm.environment.set("id", …) and postman.setGlobalVariable("id", …).
var scriptSets = regexp.MustCompile("\\.set(?:(?:Environment|Global)Variable)?\\s*\\(\\s*[\"'`]([^\"'`]+)")

// markSetByScripts marks the variables that a script of an item, or of any under it, sets.
func (v variables) markSetByScripts(it *item) {
	if it == nil {
		return
	}
	for _, e := range it.Event {
		for _, match := range scriptSets.FindAllStringSubmatch(strings.Join(e.Script.Exec, "\n"), -1) {
			if declared, ok := v[match[1]]; ok && !e.Disabled {
				declared.setByScript = true
				v[match[1]] = declared
			}
		}
	}
	for _, child := range it.Item {
		v.markSetByScripts(child)
	}
}

// expand puts in the values of the variables that have one and are chosen.
func (v variables) expand(text string, chosen func(name string) bool) string {
	growth := 0
	for range maxPasses {
		before := text
		text = reference.ReplaceAllStringFunc(text, func(match string) string {
			name := match[2 : len(match)-2]
			value := string(v[name].Value)
			if value == "" || typeName.MatchString(value) || strings.Contains(value, match) || growth > maxGrowth || !chosen(name) {
				return match
			}
			growth += len(value)
			return value
		})
		if text == before {
			break
		}
	}
	return text
}

// onlyReference gives the name of the variable that is all of a text, or "".
func onlyReference(text string) string {
	if match := reference.FindStringSubmatch(text); match != nil && match[0] == text {
		return match[1]
	}
	return ""
}

// dynamicVariables has an expression for each of Postman's dynamic variables that the language can make.
var dynamicVariables = map[string]string{
	"$guid":                 `uuid()`,
	"$randomUUID":           `uuid()`,
	"$timestamp":            `now().Unix()`,
	"$isoTimestamp":         `now().UTC().Format("2006-01-02T15:04:05.000Z")`,
	"$randomInt":            `fake("int") % 1001`,
	"$randomBoolean":        `fake("bool")`,
	"$randomCity":           `fake("city")`,
	"$randomColor":          `fake("color")`,
	"$randomCompanyName":    `fake("company")`,
	"$randomCountry":        `fake("country")`,
	"$randomCurrencyCode":   `fake("currency")`,
	"$randomEmail":          `fake("email")`,
	"$randomExampleEmail":   `fake("email")`,
	"$randomFirstName":      `fake("first_name")`,
	"$randomFullName":       `fake("name")`,
	"$randomIP":             `fake("ipv4")`,
	"$randomJobTitle":       `fake("job")`,
	"$randomLastName":       `fake("last_name")`,
	"$randomLoremParagraph": `fake("paragraph")`,
	"$randomLoremSentence":  `fake("sentence")`,
	"$randomLoremWord":      `fake("word")`,
	"$randomPhoneNumber":    `fake("phone")`,
	"$randomPrice":          `fake("price")`,
	"$randomProductName":    `fake("product")`,
	"$randomStreetAddress":  `fake("street")`,
	"$randomUrl":            `fake("url")`,
	"$randomUserName":       `fake("username")`,
	"$randomWord":           `fake("word")`,
}
