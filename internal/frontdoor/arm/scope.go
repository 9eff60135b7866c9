package arm

import (
	"maps"
	"slices"
)

// scope is one deployment of one template.
type scope struct {
	*evaluator
	template  *Value
	arguments *Value // {"value": ...} by parameter
	parent    *scope
	depth     int
	target    target
	name      *Value // of an inline deployment
	// env is where its expressions are evaluated. For an inline deployment
	// with the outer scope that is the parent's.
	env env

	parameters map[string]*once     // by name in lower case
	variables  map[string]*variable // by name in lower case
	functions  map[string]*Value    // by namespace.name in lower case
	decls      []*decl
	symbols    map[string]*decl // by name in lower case
}

type variable struct {
	once
	raw    *Value
	isLoop bool
}

func (e *evaluator) newScope(template, arguments *Value, parent *scope, to target) *scope {
	s := &scope{
		evaluator: e, template: template, arguments: arguments, parent: parent, target: to,
		parameters: map[string]*once{}, variables: map[string]*variable{}, functions: map[string]*Value{}, symbols: map[string]*decl{},
	}
	s.env = env{evaluator: e, scope: s}
	if parent != nil {
		s.depth = parent.depth + 1
	}
	for name, raw := range template.Get("variables").Fields() {
		if !isLoops(name, raw) {
			s.variables[e.fold(name)] = &variable{raw: raw}
			continue
		}
		for _, loop := range raw.items {
			s.variables[e.fold(loop.Get("name").Text())] = &variable{raw: loop, isLoop: true}
		}
	}
	for _, namespace := range template.Get("functions").Items() {
		e.spend(1)
		for name, raw := range namespace.Get("members").Fields() {
			s.functions[e.fold(namespace.Get("namespace").Text()+"."+name)] = raw
		}
	}
	s.decls = s.declare(template.Get("resources"), nil)
	return s
}

func (s *scope) variable(name string) *Value {
	v := s.variables[s.fold(name)]
	if v == nil {
		return s.fail("there is no variable %s; %s", quote(name), s.suggest(name, slices.Sorted(maps.Keys(s.variables)), `declare it under "variables"`))
	}
	return v.get(s.evaluator, "variable "+quote(name), func() *Value {
		if v.isLoop {
			return s.env.repeat(v.raw)
		}
		return s.env.expand(v.raw)
	})
}

// callUser calls a user-defined function.
func (n env) callUser(x *expr, raw *Value) *Value {
	declared := raw.Get("parameters").Items()
	if len(x.args) > len(declared) {
		return n.fail("%s takes %d arguments, not %d; remove the rest", x.function, len(declared), len(x.args))
	}
	locals := make([]member, len(declared))
	for i, parameter := range declared {
		name, arg := parameter.Get("name").Text(), n.null()
		if i < len(x.args) {
			arg = n.eval(x.args[i])
		}
		if arg = n.scope.conform("argument "+quote(name)+" of "+x.function, arg, parameter); arg.kind == Failed {
			return arg
		}
		locals[i] = member{name, arg}
	}
	inner := env{evaluator: n.evaluator, scope: n.scope, locals: n.object(locals...)}
	return inner.expand(raw.Get("output", "value"))
}

// outputs returns what reference() gives as a deployment's outputs.
func (s *scope) outputs() *Value {
	var all []member
	for name, raw := range s.template.Get("outputs").Fields() {
		value := s.env.condition(raw.Get("condition"))
		switch {
		case isFalse(value):
			continue
		case !settled(value):
			value = s.blocked("if", value)
		case raw.Get("copy") != nil:
			value = s.env.repeat(raw.Get("copy"))
		default:
			value = s.env.expand(raw.Get("value"))
		}
		kind := s.resolve(raw).Get("type").Text()
		all = append(all, member{name, s.object(member{"type", s.str(kind)}, member{"value", s.hideIf(isSecure(kind), value)})})
	}
	return s.object(all...)
}
