package arm

import (
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// function is one of the template language's.
type function struct {
	name string
	// takes has a letter for each argument: s string, i integer, b boolean,
	// a array, o object, q string or array, f lambda, v anything. Those after
	// ? are optional, and * repeats the last.
	takes string
	mode  mode
	run   func(*call) *Value
}

// mode says how much of its arguments a function must know.
type mode uint8

const (
	reads   mode = iota // all of them, to any depth
	splices             // none: it puts their text, marks and all, into its own
	moves               // their outermost layer: it does not look at the elements
	copes               // none: it sees to Unknown arguments itself
	chooses             // none, and it evaluates them itself
)

// call is a function at work.
type call struct {
	env
	name  string
	exprs []*expr
	args  []*Value // null for a lambda
}

func library() map[string]function {
	all := map[string]function{}
	for _, group := range []map[string]function{
		logicFunctions(), numberFunctions(), textFunctions(), encodingFunctions(), collectionFunctions(),
		lambdaFunctions(), timeFunctions(), cidrFunctions(), targetFunctions(), scopeFunctions(),
	} {
		for name, f := range group {
			f.name = name
			all[strings.ToLower(name)] = f
		}
	}
	return all
}

func (n env) call(x *expr) *Value {
	key := n.fold(x.function)
	f, ok := n.functions[key]
	switch {
	case ok:
	case n.scope.functions[key] != nil:
		return n.callUser(x, n.scope.functions[key])
	case strings.HasPrefix(key, "list"):
		f = function{name: x.function, takes: "s?vv", mode: copes, run: listSecrets}
	default:
		return n.fail("there is no function %s; %s", quote(x.function),
			n.suggest(key, slices.Sorted(maps.Keys(n.functions)), "if the string is plain text, begin it with [["))
	}
	letters, fault := n.signature(f, len(x.args))
	if fault != nil {
		return fault
	}
	c := &call{env: n, name: f.name, exprs: x.args}
	if f.mode == chooses {
		return f.run(c)
	}
	for i := range x.args {
		arg := c.argument(i, letters[min(i, len(letters)-1)])
		if arg.kind == Failed {
			return arg
		}
		c.args = append(c.args, arg)
	}
	return c.apply(f)
}

func (n env) signature(f function, given int) (letters string, fault *Value) {
	letters, repeats := strings.CutSuffix(f.takes, "*")
	required, optional, _ := strings.Cut(letters, "?")
	letters = required + optional
	switch {
	case given < len(required):
		return "", n.fail("%s is given too few arguments; give it at least %d", f.name, len(required))
	case given > len(letters) && !repeats:
		return "", n.fail("%s is given too many arguments; give it at most %d", f.name, len(letters))
	}
	return letters, nil
}

func (c *call) argument(i int, letter byte) *Value {
	if letter == 'f' {
		if x := c.exprs[i]; !strings.EqualFold(x.function, "lambda") || len(x.args) < 2 {
			return c.fail("argument %d of %s is no lambda; write lambda('name', expression)", i+1, c.name)
		}
		return c.null()
	}
	v := c.eval(c.exprs[i])
	fits, want := true, ""
	switch letter {
	case 's':
		fits, want = v.kind == String || v.kind == Number, "a string"
	case 'i':
		_, fits = v.Int()
		want = "a whole number"
	case 'b':
		_, fits = v.Bool()
		want = "true or false"
	case 'a':
		fits, want = v.kind == Array, "an array"
	case 'o':
		fits, want = v.kind == Object, "an object"
	case 'q':
		fits, want = v.kind == String || v.kind == Array, "a string or an array"
	}
	if settled(v) && !fits {
		return c.fail("argument %d of %s is %s; give it %s", i+1, c.name, v, want)
	}
	return v
}

// apply runs f if it knows enough, and keeps secret what is made of secrets.
func (c *call) apply(f function) *Value {
	whole := f.mode == reads || f.mode == splices
	secret, size := false, 0
	for _, arg := range c.args {
		if whole && arg.err != nil || f.mode == reads && len(arg.needs) > 0 || f.mode == moves && arg.kind == Unknown {
			return c.blocked(c.name, c.args...)
		}
		if whole {
			secret, size = secret || arg.secret, size+arg.size
		}
	}
	if size > 2*maxValueSize {
		return c.tooLarge()
	}
	c.spend(size / bytesPerStep)
	return c.hideIf(secret, f.run(c))
}

// text returns an argument's text, which is empty if it was left out.
func (c *call) text(i int) string {
	if i >= len(c.args) {
		return ""
	}
	return c.args[i].text
}

func (c *call) texts() []string {
	texts := make([]string, len(c.args))
	for i, arg := range c.args {
		texts[i] = arg.text
	}
	return texts
}

func (c *call) int(i int) int64 {
	n, _ := c.args[i].Int()
	return n
}

func (c *call) unsettled() bool {
	return slices.ContainsFunc(c.args, func(v *Value) bool { return !settled(v) })
}

// spliced returns text that was put together from the arguments' text.
func (c *call) spliced(text string) *Value {
	if slices.ContainsFunc(c.args, func(v *Value) bool { return len(v.needs) > 0 }) {
		return c.marked(text)
	}
	return c.str(text)
}

// suggest names the one of names that word may be a slip for, or gives advice.
func (e *evaluator) suggest(word string, names []string, advice string) string {
	for _, name := range names {
		e.spend(1 + len(name)*min(len(word), 256)/bytesPerStep)
	}
	if name := tenant.Closest(word, names); name != "" {
		return "did you mean " + quote(name) + "?"
	}
	return advice
}

func scopeFunctions() map[string]function {
	return map[string]function{
		"variables": {takes: "s", run: func(c *call) *Value { return c.scope.variable(c.args[0].public()) }},
		"parameters": {takes: "s", run: func(c *call) *Value {
			if c.locals == nil {
				return c.scope.parameter(c.args[0].public())
			}
			if v := c.locals.Get(c.text(0)); v != nil {
				return v
			}
			return c.fail(`the function has no parameter %s; declare it under the function's "parameters"`, c.args[0])
		}},
		"copyIndex": {takes: "?vi", run: copyIndex},
		"fail": {takes: "s", run: func(c *call) *Value {
			return c.fail("the template calls fail(%s); change the parameters that lead here", c.args[0])
		}},
	}
}

func copyIndex(c *call) *Value {
	index, offset := c.loop, c.args
	if len(offset) > 0 && offset[0].kind == String {
		index, offset = c.loops.lookup(c.text(0)), offset[1:]
	} else if index == nil && c.loops != nil {
		index = c.loops.value
	}
	switch {
	case index == nil:
		return c.fail(`copyIndex is outside the loop that it means; check the loop's name, or add "copy"`)
	case len(offset) == 0:
		return index
	case !settled(index):
		return c.blocked("add", index, offset[0])
	}
	i, _ := index.Int()
	more, ok := offset[0].Int()
	if !ok {
		return c.fail("the offset of copyIndex is %s; give it a whole number", offset[0])
	}
	return c.number(i + more)
}
