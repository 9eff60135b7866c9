package managed

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"strconv"
	"strings"

	"github.com/corazawaf/coraza/v3/collection"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"

	"github.com/bulkhead/bulkhead/internal/edge/waf/body"
	"github.com/bulkhead/bulkhead/internal/image"
)

// The ids of what is refused without a rule. Coraza's recommended rules have those before them.
const (
	oversizeRule = 200010 + iota
	tooDeepRule
	tooManyRule
	encodingRule
	entityRule
	streamRule
	budgetRule
	queryRule = 200004
)

const (
	// A body may have a field for each bytesPerField of the limit, within these bounds.
	bytesPerField, minFields, maxFields = 4, 8192, 65536
	// maxSalvage bounds the malformed JSON that Coraza is asked to make sense of.
	maxSalvage = 32 << 10
	// fieldSize is what Coraza holds for a field, besides its text.
	fieldSize = 512
)

// feeding is an Inspection's. Its exported fields may be set before Request.
type feeding struct {
	// Stream says that the request has a body which was not waited for, since it may never end.
	Stream bool
	// Hold, unless nil, is told of memory that the inspection comes to hold, until Reset.
	Hold func(bytes int)
	budget
}

func assign(variable collection.Single, value string) { variable.(interface{ Set(string) }).Set(value) }

// feedBody fills in the variables that come from the body. Coraza's own buffer stays
// empty, so it parses nothing. No body causes an error.
func (i *Inspection) feedBody() error {
	i.watch()
	r := i.request
	switch {
	case i.Stream:
		i.judgeStream()
		return nil
	case r.Cut && i.refusesOversize(), len(r.Body) == 0, !i.tx.IsRequestBodyAccessible():
		return nil
	}
	v := i.state().Variables()
	p := body.Parser{Room: min(max(i.tuning.BodyLimit/bytesPerField, minFields), maxFields), Step: func(bytes int) { i.spend(tokenCost + parseCost*bytes) }}
	if p.Text, p.Cut = i.decode(); i.tx.IsInterrupted() {
		return nil
	}
	i.hold(copies * len(p.Text))
	parse := i.parse
	if v.RequestBodyProcessor().Get() == "" && i.private("ForceRequestBodyVariable").Bool() {
		parse = i.parseOther
	}
	switch err := parse(&p); {
	case err == nil:
	case errors.Is(err, body.ErrTooDeep):
		i.refuse(tooDeepRule, "The body is nested too deeply")
	case errors.Is(err, body.ErrTooMany) && p.Cut && isDocument(v.RequestBodyProcessor().Get()):
		// Long lists are ordinary, and the tenant lets the rest of this one by. That begins sooner, and is logged.
		i.notice(tooManyRule, "Only the first fields of the body were inspected")
	case errors.Is(err, body.ErrTooMany), errors.Is(err, body.ErrLongHead):
		i.refuse(tooManyRule, "The body has too many fields, or names that are too long")
	case errors.Is(err, body.ErrEntity):
		i.refuse(entityRule, "The body declares an XML entity")
	default: // which rule 200002 refuses
		assign(v.RequestBodyError(), "1")
		assign(v.RequestBodyErrorMsg(), v.RequestBodyProcessor().Get()+": "+err.Error())
		assign(v.RequestBodyProcessorError(), "1")
		assign(v.RequestBodyProcessorErrorMsg(), err.Error())
	}
	return nil
}

func isDocument(format string) bool {
	return strings.EqualFold(format, "JSON") || strings.EqualFold(format, "XML")
}

func (i *Inspection) parse(p *body.Parser) (err error) {
	v := i.state().Variables()
	p.Field = i.adder(v.ArgsPost())
	switch strings.ToUpper(v.RequestBodyProcessor().Get()) {
	case "":
	case "URLENCODED":
		err = cmp.Or(p.Form(), i.alsoJSON(p))
		fallthrough
	case "RAW":
		assign(v.RequestBody(), p.Text)
		assign(v.RequestBodyLength(), strconv.Itoa(len(p.Text)))
	case "JSON":
		var fields []string
		add := p.Field
		p.Field = func(name, value string) { fields = append(fields, name, value) }
		p.Text = strings.TrimPrefix(p.Text, byteOrderMark)
		if err = p.JSON(); errors.Is(err, body.ErrMalformed) && len(p.Text) <= maxSalvage {
			// Coraza reads on past a fault, as the origin might.
			return errors.Join(i.delegate("json", p), err)
		}
		for at := 0; at < len(fields) && i.spend(tokenCost); at += 2 {
			add(fields[at], fields[at+1])
		}
	case "XML":
		p.Field, p.Joins = i.adder(v.RequestXML()), true
		p.DecodeXML()
		err = cmp.Or(p.XML(), i.alsoJSON(p))
	case "MULTIPART":
		_, parameters, _ := mime.ParseMediaType(i.contentType()) // Coraza reports a failure
		room := p.Room
		if err = p.Parts(parameters["boundary"]); p.Cut {
			assign(v.InboundDataError(), "1")
		}
		i.hold(4 * fieldSize * (room - p.Room) / body.PartWeight)
		err = cmp.Or(err, i.delegate("multipart", p))
	default:
		err = errors.New("invalid body processor")
	}
	return err
}

func (i *Inspection) adder(into collection.Map) func(name, value string) {
	return func(name, value string) {
		into.Add(name, value)
		i.hold(fieldSize + 2*len(name))
	}
}

// delegate has Coraza's parser read the text, a piece at a time.
func (i *Inspection) delegate(format string, p *body.Parser) error {
	processor, err := corazaProcessor(format)
	if err != nil {
		return err
	}
	options := plugintypes.BodyProcessorOptions{Mime: i.contentType(), RequestBodyRecursionLimit: body.MaxDepth, ArgumentLimit: minFields}
	return processor.ProcessRequest(paced{strings.NewReader(p.Text), i}, i.state().Variables(), options)
}

// paced spends for what is read through it.
type paced struct {
	from       io.Reader
	inspection *Inspection
}

func (p paced) Read(into []byte) (int, error) {
	n, err := p.from.Read(into[:min(len(into), 32<<10)])
	p.inspection.spend(tokenCost + parseCost*n)
	return n, err
}

func (i *Inspection) contentType() string {
	return append(i.state().Variables().RequestHeaders().Get("content-type"), "")[0]
}

// refusesOversize is for a body that is over the limit.
func (i *Inspection) refusesOversize() bool {
	if !i.tuning.BlocksOversize {
		return false
	}
	before := len(i.Matches)
	refused := i.refuse(oversizeRule, "The body is over the limit of inspection")
	if len(i.Matches) > before {
		i.Matches[before].Lift = "oversize: inspect_start"
	}
	return refused
}

// RefusesOversize reports whether a body over the limit is sure to be refused, so that it need not be read.
func (t *Tuning) RefusesOversize() bool {
	for at := range t.overrides {
		if a := &t.overrides[at]; a.covers(&rule{id: oversizeRule}) && (a.action == image.OverrideOff || a.action == image.OverrideLog) {
			return false
		}
	}
	return t.BlocksOversize
}

// judgeStream lets a body go unseen only where the tenant has named its type. Any client can claim one.
func (i *Inspection) judgeStream() {
	for _, pattern := range i.tuning.contentTypes {
		if strings.HasPrefix(pattern, "application/grpc") {
			return
		}
	}
	i.refuse(streamRule, "A gRPC stream cannot be inspected")
}

// notice records a match that weighs nothing.
func (i *Inspection) notice(id int, message string) {
	switch i.tuning.override(&rule{id: id}, i.request.Subject) {
	case image.OverrideOff:
	case image.OverrideBlock:
		i.refuse(id, message)
	default:
		i.Rules = append(i.Rules, id)
		i.Matches = append(i.Matches, Match{Rule: id, Message: message, Field: image.ExcludeBody.String(), Lift: turnOff(id)})
	}
}

// higherLimit is the setting that doubles what a request may cost.
func (t *Tuning) higherLimit() string {
	if t.BodyLimit >= image.MaxBodyLimit {
		return "body_limit: 128KiB" // there is no more to be had, but less can be inspected
	}
	return fmt.Sprintf("body_limit: %dKiB", min(2*t.BodyLimit+baseBudget/budgetPerByte, image.MaxBodyLimit)>>10)
}
