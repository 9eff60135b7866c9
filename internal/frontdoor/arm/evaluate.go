package arm

import (
	"maps"
	"slices"
	"strings"
)

// evaluator is the state of one Evaluate.
type evaluator struct {
	functions map[string]function // by name in lower case
	parsed    map[*Value]*expr
	result    Result
	root      *scope

	at               Pos // of the expression in hand
	steps, recursion int
	instances, size  int
	searched         int // resources that reference() has looked at

	settings     map[string]*setting    // by name in lower case
	placeholders map[string]Placeholder // by name
	marks        map[string]*Value      // by text in lower case
	stems        map[string]*stem       // by resource id in lower case
	labels       map[string]int         // how many stems have asked for each
	deployed     map[string]*instance   // by resource id in lower case
}

// Evaluate returns an *Error if a file is no template or parameters file, if a
// value in Set does not fit its parameter, or if the whole is past a limit.
// Other faults are in Resource.Err and Result.Unread.
func Evaluate(in Input) (result *Result, err error) {
	template, fault := readTemplate(in.Template)
	if fault != nil {
		return nil, fault
	}
	arguments, fault := readParameters(in.Parameters)
	if fault != nil {
		return nil, fault
	}
	defer func() {
		stop := recover()
		if limit, ok := stop.(tooMuch); ok {
			result, err = nil, limit.err
		} else if stop != nil {
			panic(stop)
		}
	}()
	e := newEvaluator(in.Set, template.pos)
	e.root = e.newScope(template, arguments, nil, e.rootTarget(template))
	for name := range template.Get("parameters").Fields() {
		e.result.Parameters = append(e.result.Parameters, name)
		if e.settings[strings.ToLower(name)] != nil {
			if fault := e.root.parameter(name).Err(); fault != nil {
				return nil, fault
			}
		}
	}
	e.list(e.root.decls, fate{})
	e.listPlaceholders()
	e.result.Repeated = slices.Concat(repeats(template), repeats(arguments))
	e.listUnused(template, arguments)
	return &e.result, nil
}

func newEvaluator(set map[string]string, at Pos) *evaluator {
	e := &evaluator{
		functions: library(), parsed: map[*Value]*expr{}, at: at, result: Result{Disclosed: map[string]bool{}},
		settings: map[string]*setting{}, placeholders: map[string]Placeholder{}, marks: map[string]*Value{},
		stems: map[string]*stem{}, labels: map[string]int{}, deployed: map[string]*instance{},
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		e.settings[strings.ToLower(name)] = &setting{name: name, text: set[name]}
	}
	return e
}

func (e *evaluator) listPlaceholders() {
	wanted := map[string]bool{}
	for _, r := range e.result.Resources {
		for _, name := range slices.Concat(r.Body.Needs(), r.Undecided.Needs()) {
			wanted[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		e.result.Placeholders = append(e.result.Placeholders, e.placeholders[name])
	}
}

func (e *evaluator) listUnused(template, arguments *Value) {
	for _, s := range e.settings {
		if !s.used {
			e.result.Unused = append(e.result.Unused, s.name)
		}
	}
	for name := range arguments.Fields() {
		if template.Get("parameters", name) == nil {
			e.result.Unused = append(e.result.Unused, name)
		}
	}
	slices.Sort(e.result.Unused)
}

// move makes pos the place of new values and faults, until undo is called.
func (e *evaluator) move(pos Pos) (undo func()) {
	before := e.at
	e.at = pos
	return func() { e.at = before }
}

// once is a value that is worked out when it is first needed.
type once struct {
	value *Value
	busy  bool
}

func (o *once) get(e *evaluator, what string, compute func() *Value) *Value {
	if o.busy {
		return e.fail("%s depends on itself; break the cycle", what)
	}
	if o.value == nil {
		o.busy = true
		o.value = compute()
		o.busy = false
	}
	return o.value
}
