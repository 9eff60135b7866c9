package tenant

import (
	"encoding/json"
	"reflect"
	"strings"
)

// schemaField is the top-level field by which a JSON file names its schema to
// an editor. The parser passes over it.
const schemaField = "$schema"

const (
	durationPattern = `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`
	sizePattern     = `^[0-9]*\.?[0-9]+ ?([KMGTPkmgtp]([Ii][Bb]?|[Bb])|[Bb])?$`
)

type object = map[string]any

// Schema returns the JSON Schema of one document of a tenant file, for editors.
// It knows the shape of a document; only translation knows whether it works.
func Schema() []byte {
	definitions := object{}
	schema := structSchema(reflect.TypeFor[Document](), definitions)
	schema["properties"].(object)[schemaField] = object{"type": "string", "description": "Where editors find this schema."}
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "Bulkhead tenant or template"
	schema["definitions"] = definitions
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		panic(err) // The schema holds only maps, lists, strings and numbers.
	}
	return append(text, '\n')
}

func structSchema(t reflect.Type, definitions object) object {
	properties, required := object{}, []string{}
	for _, f := range shapes()[t].fields {
		property := typeSchema(t.Field(f.index).Type, &f, definitions)
		if f.required {
			required = append(required, f.name)
		} else {
			property = anyOf(property, object{"type": "null"})
		}
		property["description"] = f.doc
		properties[f.name] = property
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// typeSchema describes t, which is the type of f or of its items.
func typeSchema(t reflect.Type, f *field, definitions object) object {
	switch t {
	case reflect.TypeFor[Duration]():
		return anyOf(object{"type": "string", "pattern": durationPattern}, object{"const": 0})
	case reflect.TypeFor[Size]():
		return object{"type": []string{"string", "integer"}, "pattern": sizePattern, "minimum": 0}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return typeSchema(t.Elem(), f, definitions)
	case reflect.Slice:
		item := typeSchema(t.Elem(), f, definitions)
		return anyOf(object{"type": "array", "items": item}, item)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": typeSchema(t.Elem(), f, definitions)}
	case reflect.Struct:
		definitions[t.Name()] = structSchema(t, definitions)
		reference := object{"$ref": "#/definitions/" + t.Name()}
		if short := shapes()[t].shorthand(); short != nil {
			return anyOf(shortSchema(t.Field(short.index).Type, short, definitions), reference)
		}
		return anyOf(reference)
	default:
		return scalarSchema(t, f)
	}
}

func shortSchema(t reflect.Type, short *field, definitions object) object {
	schema := object{"type": "string"}
	if t.Kind() != reflect.String || short.name == "value" {
		schema = typeSchema(t, short, definitions)
	}
	schema["description"] = short.doc
	return schema
}

func scalarSchema(t reflect.Type, f *field) object {
	switch {
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.Int && f.bounds != nil:
		return object{"type": "integer", "minimum": f.bounds.least, "maximum": f.bounds.most}
	case t.Kind() == reflect.Int:
		return object{"type": "integer"}
	case f.oneOf != nil:
		var values []string
		for _, value := range f.oneOf {
			values = append(values, strings.ToLower(value), strings.ToUpper(value))
		}
		return object{"enum": values}
	}
	// Text that looks like a number or a truth value needs no quotes.
	return object{"type": []string{"string", "number", "boolean"}}
}

// anyOf joins choices into one flat list, which gives editors shorter messages.
func anyOf(choices ...object) object {
	var flat []object
	for _, choice := range choices {
		if nested, ok := choice["anyOf"].([]object); ok {
			flat = append(flat, nested...)
		} else {
			flat = append(flat, choice)
		}
	}
	return object{"anyOf": flat}
}
