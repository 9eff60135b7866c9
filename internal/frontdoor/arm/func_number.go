package arm

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

func numberFunctions() map[string]function {
	return map[string]function{
		"add":   arithmetic((*big.Int).Add),
		"sub":   arithmetic((*big.Int).Sub),
		"mul":   arithmetic((*big.Int).Mul),
		"div":   arithmetic((*big.Int).Quo),
		"mod":   arithmetic((*big.Int).Rem),
		"min":   extreme(slices.MinFunc),
		"max":   extreme(slices.MaxFunc),
		"range": {takes: "ii", run: numberRange},
		"int": {takes: "s", run: func(c *call) *Value {
			if n, err := strconv.ParseInt(strings.TrimSpace(c.text(0)), 10, 64); err == nil {
				return c.number(n)
			}
			if f, ok := float(c.args[0]); ok && c.args[0].kind == Number && math.Abs(f) < math.MaxInt64 {
				return c.number(int64(f))
			}
			return c.fail("%s is no whole number; give int one", c.args[0])
		}},
		"float": {takes: "s", run: func(c *call) *Value {
			if f, ok := float(c.args[0]); ok {
				return c.scalar(Number, strconv.FormatFloat(f, 'f', -1, 64))
			}
			return c.fail("%s is no number; give float one", c.args[0])
		}},
	}
}

func float(v *Value) (float64, bool) {
	f, err := strconv.ParseFloat(strings.TrimSpace(v.text), 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

func compareNumbers(a, b *Value) int {
	x, _ := float(a)
	y, _ := float(b)
	m, aWhole := a.Int()
	n, bWhole := b.Int()
	if !aWhole || !bWhole {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(m, n)
}

func arithmetic(operate func(result, a, b *big.Int) *big.Int) function {
	return function{takes: "ii", run: func(c *call) *Value {
		if (c.name == "div" || c.name == "mod") && c.int(1) == 0 {
			return c.fail("%s divides by zero; give it another divisor", c.name)
		}
		result := operate(new(big.Int), big.NewInt(c.int(0)), big.NewInt(c.int(1)))
		if !result.IsInt64() {
			return c.fail("the result of %s does not fit in 64 bits; use smaller numbers", c.name)
		}
		return c.number(result.Int64())
	}}
}

func extreme(pick func([]*Value, func(a, b *Value) int) *Value) function {
	return function{takes: "v*", run: func(c *call) *Value {
		numbers := c.args
		if len(numbers) == 1 && numbers[0].kind == Array {
			numbers = numbers[0].items
		}
		if len(numbers) == 0 || slices.ContainsFunc(numbers, func(v *Value) bool { return v.kind != Number }) {
			return c.fail("%s is given something other than numbers; give it numbers, or one array of them", c.name)
		}
		c.spend(len(numbers) / 2)
		return pick(numbers, compareNumbers)
	}}
}

func numberRange(c *call) *Value {
	start, count := c.int(0), c.int(1)
	if count < 0 || count > maxRange || start > math.MaxInt32-count {
		return c.fail("range is given %s and %s; keep the count from 0 to %d, and the sum within %d", c.args[0], c.args[1], maxRange, math.MaxInt32)
	}
	items := make([]*Value, count)
	for i := range items {
		items[i] = c.number(start + int64(i))
	}
	return c.array(items)
}
