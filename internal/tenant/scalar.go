package tenant

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

func (d *decoder) scalar(node *yaml.Node, into reflect.Value, path string, f *field) {
	if node.Kind != yaml.ScalarNode {
		d.fail(node, path, "%s has %s where one value belongs; write a single value, in quotes if it has brackets or a colon", f.name, describe(node))
		return
	}
	text := node.Value
	var err error
	if f.pem != "" && text != "" {
		text, err = d.resolve(text, f.pem == "secret")
	}
	if d.text -= len(text); err == nil {
		err = setScalar(into, text)
	}
	if err != nil {
		d.fail(node, path, "%s: %v", f.name, err)
	} else if message := f.outOfRange(into); message != "" {
		// Only here can a zero that was written be told from one that was left out.
		d.fail(node, path, "%s", message)
	}
}

// setScalar reads text by the type of into, whatever type YAML would give it.
func setScalar(into reflect.Value, text string) error {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *int:
		// Programs that have only floating-point numbers write 2 as 2.0.
		number, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		if err != nil {
			return fmt.Errorf("%s is not a whole number, or is far too large; write one such as 2", Quote(text))
		}
		*target = number
	case *bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return fmt.Errorf("%s is neither true nor false; write one of those", Quote(text))
		}
	default:
		into.SetString(text)
	}
	return nil
}
