package arm

import (
	"slices"
	"strings"
	"unicode/utf8"
)

func (s *scope) parameter(name string) *Value {
	declared := s.template.Get("parameters")
	i := declared.find(name)
	if i < 0 {
		var names []string
		if declared != nil {
			names = declared.keys
		}
		return s.fail("there is no parameter %s; %s", quote(name), s.suggest(name, names, `declare it under "parameters"`))
	}
	name, key := declared.keys[i], strings.ToLower(name)
	if s.parameters[key] == nil {
		s.parameters[key] = &once{}
	}
	what := "parameter " + quote(name)
	return s.parameters[key].get(s.evaluator, what, func() *Value {
		defer s.move(declared.items[i].pos)()
		return s.conform(what, s.argument(name, declared.items[i]), declared.items[i])
	})
}

// argument returns the value given for a parameter, or what stands in for one.
func (s *scope) argument(name string, declared *Value) *Value {
	kind := strings.ToLower(s.resolve(declared).Get("type").Text())
	missing := &stem{name: plainName(name), about: "a parameter with no value", isText: strings.HasSuffix(kind, "string")}
	if s.parent == nil {
		if set := s.setting(name, missing.name); set != nil {
			return given(set.as(kind))
		}
	}
	passed := s.arguments.Get(name)
	switch {
	case passed.Get("value").Kind() != Null:
		return passed.Get("value")
	case passed.Get("reference") != nil:
		missing.about = "a parameter that is kept in Key Vault"
		return s.hide(s.placeholder(missing))
	case declared.Get("defaultValue").Kind() != Null: // an export writes null for none
		return s.env.expand(declared.Get("defaultValue"))
	case s.nullable(declared):
		return s.null()
	}
	return s.placeholder(missing)
}

// as reads a setting as a value of a parameter's type.
func (s *setting) as(kind string) *Value {
	example := map[string]string{"array": `["a", "b"]`, "object": `{"key": "value"}`}[strings.TrimPrefix(kind, "secure")]
	if example == "" {
		return scalar(String, s.text, s.pos())
	}
	v, err := parseJSON(s.pos().File, s.text)
	if err != nil {
		return failure(errorAt(s.pos(), "the parameter is an %s, and the value is not JSON; write it like '%s'", strings.TrimPrefix(kind, "secure"), example))
	}
	return v
}

func isSecure(kind string) bool { return strings.HasPrefix(strings.ToLower(kind), "secure") }

// chain returns a type and those that it refers to through $ref, in order.
func (s *scope) chain(declared *Value) []*Value {
	chain := []*Value{declared}
	for len(chain) < maxDepth {
		path, ok := strings.CutPrefix(declared.Get("$ref").Text(), "#/")
		if !ok {
			break
		}
		s.spend(1 + len(path)/itemsPerStep)
		declared = s.template
		for key := range strings.SplitSeq(path, "/") {
			declared = declared.Get(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
		}
		chain = append(chain, declared)
	}
	return chain
}

func (s *scope) resolve(declared *Value) *Value {
	chain := s.chain(declared)
	return chain[len(chain)-1]
}

func (s *scope) nullable(declared *Value) bool {
	return slices.ContainsFunc(s.chain(declared), func(t *Value) bool { return isTrue(t.Get("nullable")) })
}

// conform returns v as its declared type has it, or a fault if it does not fit.
func (s *scope) conform(what string, v, declared *Value) *Value {
	s.spend(1)
	if declared.Kind() != Object || v.kind == Failed || v.kind == Null && (s.nullable(declared) || declared.Get("defaultValue") != nil) {
		return v
	}
	defer s.move(v.pos)()
	kind := s.resolve(declared).Get("type").Text()
	if v = s.hideIf(isSecure(kind), v); v.kind == Unknown {
		return v
	}
	v = s.convert(what, v, kind)
	for _, t := range s.chain(declared) {
		if v.kind != Failed {
			v = s.constrain(what, v, t)
		}
	}
	return v
}

func (s *scope) convert(what string, v *Value, kind string) *Value {
	want, typed := map[string]Kind{"string": String, "int": Number, "bool": Bool, "array": Array, "object": Object}[strings.TrimPrefix(strings.ToLower(kind), "secure")]
	n, isInt := v.Int()
	b, isBool := v.Bool()
	switch {
	case !typed, want == v.kind && want != Number:
		return v
	case want == Number && isInt:
		return s.hideIf(v.secret, s.number(n))
	case want == Bool && isBool:
		return s.hideIf(v.secret, s.boolean(b))
	case want == String && v.kind == Number:
		return s.hideIf(v.secret, s.str(v.text))
	}
	return s.fail("%s is %s; give it a value of type %s", what, v, kind)
}

func (s *scope) constrain(what string, v, t *Value) *Value {
	if allowed := t.Get("allowedValues"); allowed.Kind() == Array && len(v.needs) == 0 && v.err == nil && !s.allows(allowed, v) {
		if v.secret {
			return s.fail("%s is not allowed; choose one of its allowedValues", what)
		}
		return s.fail("%s is %s, which is not allowed; choose from %s", what, v, shorten(compact(allowed)))
	}
	measure, low, high := int64(len(v.items)), "minLength", "maxLength"
	switch v.kind {
	case String:
		s.spend(len(v.text) / bytesPerStep)
		measure = int64(utf8.RuneCountInString(v.text))
	case Number:
		measure, _ = v.Int()
		low, high = "minValue", "maxValue"
	}
	if least, ok := t.Get(low).Int(); ok && measure < least {
		return s.fail("%s is %s; keep to its %s of %d", what, v, low, least)
	}
	if most, ok := t.Get(high).Int(); ok && measure > most {
		return s.fail("%s is %s; keep to its %s of %d", what, v, high, most)
	}
	switch {
	case v.kind == Array && (t.Get("items") != nil || t.Get("prefixItems") != nil):
		return s.conformItems(what, v, t)
	case v.kind == Object && v.rest == nil && (t.Get("properties") != nil || t.Get("additionalProperties") != nil || t.Get("discriminator") != nil):
		return s.conformFields(what, v, t)
	}
	return v
}

func (s *scope) allows(allowed, v *Value) bool {
	listed := func(v *Value) bool {
		s.spend((allowed.size + v.size) / bytesPerStep)
		key := identity(v)
		return slices.ContainsFunc(allowed.items, func(a *Value) bool { return strings.EqualFold(identity(a), key) })
	}
	return listed(v) || v.kind == Array && !slices.ContainsFunc(v.items, func(item *Value) bool { return !listed(item) })
}

func (s *scope) conformItems(what string, v, t *Value) *Value {
	items, prefix := make([]*Value, len(v.items)), t.Get("prefixItems").Items()
	for i, item := range v.items {
		declared := t.Get("items")
		if i < len(prefix) {
			declared = prefix[i]
		}
		items[i] = s.conform("an element of "+what, item, declared)
	}
	return s.array(items)
}

func (s *scope) conformFields(what string, v, t *Value) *Value {
	if by := t.Get("discriminator", "propertyName").Text(); by != "" {
		t = s.resolve(t.Get("discriminator", "mapping", v.Get(by).Text()))
	}
	for name, declared := range t.Get("properties").Fields() {
		s.spend(1)
		if v.Get(name) == nil && !s.nullable(declared) {
			return s.fail("%s has no property %s; add it", what, quote(name))
		}
	}
	all := members(v)
	for i, m := range all {
		if declared := t.Get("properties", m.key); declared != nil {
			all[i].value = s.conform("property "+quote(m.key)+" of "+what, m.value, declared)
		} else {
			all[i].value = s.conform("a property of "+what, m.value, t.Get("additionalProperties"))
		}
	}
	return s.object(all...)
}
