package schema

import (
	"cmp"
	"strconv"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// validator is a library's compiled schema. It takes a value that has been through plainValue.
type validator func(v any) []finding

// library compiles the nodes of one Set with the validator libraries, each node on first use.
type library struct {
	// validators maps a validatorKey to a func() (validator, error).
	validators sync.Map
	// drafts maps a *Node to its usesDraftLibrary.
	drafts sync.Map
	// formats maps the name of a format to a *jsonschema.Schema that has only that.
	formats sync.Map
	// matcher, unless nil, matches every pattern, and can stop doing so. Such a library serves one pass.
	matcher *Walker

	mu sync.Mutex // guards the rest
	// compiler has each target of a $ref as a document of its own, so that nodes which share one compile it once.
	compiler  *jsonschema.Compiler
	addresses map[libraryDocument]string
}

// validatorKey is a node, and whether gojsonschema checks it.
type validatorKey struct {
	node  *Node
	draft bool
}

type libraryDocument struct {
	root    *Node
	dialect dialect
}

// validate gives a library's verdict on v.
func (n *Node) validate(v any) []Violation { return new(Walker).validate(n, v) }

// validate is askLibrary with an allowance that suits the size of v.
func (w *Walker) validate(n *Node, v any) []Violation {
	size := 0
	plain := plainValue(v, &size)
	w.Steps = librarySteps + libraryStepsPerValue*size
	return w.askLibrary(n, v, plain)
}

// askLibrary validates v, of which plain is the plainValue, unless that would cost more than w has left.
func (w *Walker) askLibrary(n *Node, v, plain any) []Violation {
	w.patternBytes, w.longMatches = 0, nil
	w.checkCost(n, plain, make([]string, 0, 16))
	if w.Stopped != "" {
		return n.violations(plain, []finding{{path: w.stoppedAt, text: w.Stopped}})
	}
	l, draft, long := &n.doc.set.library, cmp.Or(w.whole, n).usesDraftLibrary(), w.patternBytes > longText
	if long && !draft {
		// Compiling the schema again costs little beside so much matching.
		l = &library{matcher: &Walker{ctx: w.ctx, longMatches: w.longMatches}}
	}
	var found []finding
	if long && draft || subtractParts(v, largeValue) < 0 {
		found = w.findInPieces(n, v, l, draft)
	}
	if found == nil {
		if long && draft && !w.matchAhead(n, plain) {
			return []Violation{{Message: w.Stopped}}
		}
		validate, err := l.validator(n, draft)
		if err != nil {
			return []Violation{{Message: "the schema can't be used: " + err.Error()}}
		}
		found = validate(plain)
	}
	if l.matcher != nil && l.matcher.Stopped != "" {
		w.err = l.matcher.err
		w.stop(l.matcher.Stopped)
		return []Violation{{Message: w.Stopped}}
	}
	return n.violations(plain, found)
}

// validator takes the usesDraftLibrary of n, or of the schema that n checks a piece for: the libraries differ in details.
func (l *library) validator(n *Node, draft bool) (validator, error) {
	key := validatorKey{n, draft}
	once, ok := l.validators.Load(key)
	if !ok {
		once, _ = l.validators.LoadOrStore(key, sync.OnceValues(func() (validator, error) { return l.compile(n, draft) }))
	}
	return once.(func() (validator, error))()
}

func (l *library) compile(n *Node, draft bool) (validator, error) {
	// A dynamic reference depends on the path by which it was reached, which only the author's document keeps.
	if n == n.doc.root && n.doc.dynamic && !n.doc.linked && !n.fieldList {
		const address = "schema:///root"
		compiler := l.newCompiler(n.doc.set)
		_ = compiler.AddResource(address, plainValue(n.raw, new(int))) // fails only for a bad or repeated address
		return newValidator(compiler, address)
	}
	b := newBundle(n, true)
	if draft {
		return newDraftValidator(plainValue(b.complete(b.root(n)).Raw(), new(int)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.compiler == nil {
		l.compiler, l.addresses = l.newCompiler(n.doc.set), map[libraryDocument]string{}
	}
	b.address = func(target *Node) string { return l.add(b, target) }
	return newValidator(l.compiler, l.add(b, n))
}

// add gives the compiler a node as a document, unless it has it already, and returns its address.
func (l *library) add(b *bundle, n *Node) string {
	key := libraryDocument{n, b.dialect}
	if l.addresses[key] == "" {
		address := "schema:///" + strconv.Itoa(len(l.addresses))
		l.addresses[key] = address
		_ = l.compiler.AddResource(address, plainValue(b.complete(b.object(n)).Raw(), new(int))) // the address is new
	}
	return l.addresses[key]
}
