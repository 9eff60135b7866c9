package plan

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/shard"
)

var (
	numberPattern = lazy.Regexp(`^(an? |one|\d{1,3}(?:,\d{3})+|[\d_]*\.?\d+(?:e[-+]?\d{1,6})?) *(k|thousand|m|million|billion|trillion)?$`)
	ratioPattern  = lazy.Regexp(`^(.+?)(?:[ -]*in[ -]*|/|:)(.+)$`)
	multipliers   = map[string]float64{"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "billion": 1e9, "trillion": 1e12}
)

// parseNumber reads 1000000, 1,000,000, 1e6, 1M or "a million". It returns nil for all else.
func parseNumber(text string) *big.Float {
	parts := numberPattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return nil
	}
	digits := strings.NewReplacer(",", "", "_", "", "a ", "1", "an ", "1", "one", "1").Replace(parts[1])
	number, ok := new(big.Float).SetPrec(128).SetString(digits)
	if !ok {
		return nil
	}
	return number.Mul(number, big.NewFloat(multipliers[parts[2]]))
}

// Count is a whole number as a user writes it.
type Count int

// UnmarshalText reads 1000000, 1,000,000, 1e6 or 1M.
func (n *Count) UnmarshalText(text []byte) error {
	if number := parseNumber(string(text)); number != nil {
		if value, _ := number.Float64(); value == math.Trunc(value) {
			*n = Count(min(value, math.MaxInt32)) // which is over every limit
			return nil
		}
	}
	return fmt.Errorf("%q is not a count; write a whole number from 1 up", text)
}

// Risk is a probability as a user writes it.
type Risk shard.Log10

// UnmarshalText reads 1e-6, 0.0001% or "1 in a million".
func (r *Risk) UnmarshalText(text []byte) error {
	part, whole := strings.ToLower(strings.TrimSpace(string(text))), "1"
	if percent, ok := strings.CutSuffix(part, "%"); ok {
		part, whole = percent, "100"
	} else if ratio := ratioPattern().FindStringSubmatch(part); ratio != nil {
		part, whole = ratio[1], ratio[2]
	}
	above, below := parseNumber(part), parseNumber(whole)
	if above == nil || below == nil || above.Sign() == 0 || above.Cmp(below) > 0 {
		return fmt.Errorf(`%q is not a risk above 0 and at most 1; write it as 1e-6, 0.0001%% or "1 in 1000000"`, text)
	}
	exponent := above.Quo(above, below).MantExp(above)
	mantissa, _ := above.Float64()
	*r = Risk(math.Log10(2*mantissa) + float64(exponent-1)*math.Log10(2))
	return nil
}

// Chance is a probability in a report. Under about 1e-308, only Log10 has it.
type Chance struct {
	Probability float64 `json:"probability"`
	// Log10 is nil for what never happens.
	Log10 *float64 `json:"log10"`
}

// ChanceOf returns p as a report has it.
func ChanceOf(p shard.Log10) Chance {
	if math.IsInf(float64(p), -1) {
		return Chance{}
	}
	return Chance{Rounded(p.Probability()), new(Rounded(float64(p)))}
}

// Rounded drops the last digits, which sums of logarithms leave wrong.
func Rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 12, 64), 64)
	return x
}

// Odds reads "1 in 784", or "20.2%" for what is likely.
func (c Chance) Odds() string {
	if c.Log10 == nil || c.Probability > 0.1 {
		return c.Percent()
	}
	return "1 in " + PowerOfTen(-*c.Log10)
}

// Percent reads "3.57%".
func (c Chance) Percent() string {
	switch {
	case c.Log10 == nil:
		return "0%"
	case c.Probability >= 0.9995 && c.Probability < 1:
		return ">99.9%"
	}
	return c.Of(100) + "%"
}

// Of returns the expected number among a total.
func (c Chance) Of(total int) string {
	if c.Log10 == nil || total == 0 {
		return "0"
	}
	return PowerOfTen(*c.Log10 + math.Log10(float64(total)))
}

// PowerOfTen writes 10^exponent with three digits at least, whatever its size.
func PowerOfTen(exponent float64) string {
	switch {
	case exponent >= 2 && exponent < 12:
		return humanize.Comma(int64(math.Round(math.Pow(10, exponent))))
	case exponent >= -4 && exponent < 2:
		return strconv.FormatFloat(math.Pow(10, exponent), 'g', 3, 64)
	}
	whole := math.Floor(exponent - math.Log10(0.9995)) // what rounds to 10 is the next power's 1
	return fmt.Sprintf("%.3ge%d", max(math.Pow(10, exponent-whole), 1), int(whole))
}
