package managed

import "github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"

// maxRescanned bounds the bytes that libinjection reads again in one value. It searches
// the whole value at each escaped quote, in one call that nothing can pause.
const maxRescanned = 1 << 20

// sqlDetector is @detectSQLi in linear time.
type sqlDetector struct{ plugintypes.Operator }

func newSQLDetector(options plugintypes.OperatorOptions) (plugintypes.Operator, error) {
	operator, err := corazaOperator("detectSQLi", options)
	return sqlDetector{operator}, err
}

func (d sqlDetector) Evaluate(tx plugintypes.TransactionState, value string) bool {
	text, rescanned := fewerEscapes(value)
	return inspectionOf(tx).spend(rescanned) && d.Operator.Evaluate(tx, text)
}

// fewerEscapes turns the escaped quotes that there is no time for into letters, which
// within an SQL string mean the same. A value of up to 1,400 bytes is never changed.
func fewerEscapes(value string) (text string, rescanned int) {
	var changed []byte
	for at := 0; at+1 < len(value); at++ {
		c, next := value[at], value[at+1]
		switch quote := next == '\'' || next == '"' || next == '`'; {
		case c == '\\' && next == '\\':
		case !quote || c != '\\' && c != next:
			continue
		case rescanned+len(value) <= maxRescanned:
			rescanned += len(value)
		default:
			if changed == nil {
				changed = []byte(value)
			}
			changed[at], changed[at+1] = 'q', 'q'
		}
		at++
	}
	if changed != nil {
		value = string(changed)
	}
	return value, rescanned
}
