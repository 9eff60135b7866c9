package cli

import (
	"fmt"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/control/review"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

type checkCommand struct {
	Paths []string `arg:"" name:"path" help:"Tenant files, or folders of them."`
	JSON  bool     `name:"json" help:"Print the result as JSON."`
}

type checkReport struct {
	Files     int `json:"files"`
	Tenants   int `json:"tenants"`
	Templates int `json:"templates"`
	findings
}

func (c *checkCommand) Run(con *console) error {
	s, err := readSource(con, c.Paths)
	if err != nil {
		return err
	}
	s.check(con)
	report := checkReport{s.files, len(s.tenants), len(s.templates), s.sorted()}
	if c.JSON {
		err = con.json(report)
	} else {
		report.print(con)
		con.printf("%s and %s in %s: %s, %s", count(report.Tenants, "tenant"), count(report.Templates, "template"),
			count(report.Files, "file"), count(len(report.Errors), "error"), count(len(report.Warnings), "warning"))
	}
	if err == nil && len(report.Errors) > 0 {
		return errReported
	}
	return err
}

// check adds what control would object to, were these its only documents.
func (s *source) check(con *console) {
	// A template with errors is nil here: they are reported once, not for each tenant.
	templates := map[string]*tenant.Document{}
	for _, template := range s.templates {
		problems := translate.Check(&template.Document)
		s.fail(template, problems...)
		s.review(template, false)
		if templates[template.Document.Template] = nil; len(problems) == 0 {
			templates[template.Document.Template] = &template.Document
		}
	}
	each := make([]findings, len(s.tenants))
	inParallel(con, "Checking tenants", len(s.tenants), func(i int) {
		each[i].checkTenant(s.tenants[i], templates)
		each[i].review(s.tenants[i], false)
	})
	for _, found := range each {
		s.Errors = append(s.Errors, found.Errors...)
		s.Warnings = append(s.Warnings, found.Warnings...)
	}
	s.checkHosts()
	s.checkScripts(con)
}

func (f *findings) checkTenant(at *tenant.Parsed, templates map[string]*tenant.Document) {
	d := &at.Document
	template, present := templates[d.From]
	switch {
	case d.From == "":
	case template != nil:
		d = d.Inherit(template)
	default:
		if !present {
			f.warn(at, "from", fmt.Sprintf("template %q is not among these files, so only this tenant's name and domains were checked; "+
				"add the template's file, or use `bulkhead apply --dry-run` to check against the stored one", d.From))
		}
		d = &tenant.Document{Name: d.Name, Domains: d.Domains, Routes: []tenant.Route{
			{Paths: []string{"/*"}, Respond: &tenant.Respond{Status: http.StatusOK}},
		}}
	}
	problems := translate.Check(d)
	if f.fail(at, problems...); len(problems) == 0 && at.Document.WAF != nil && translate.IdleFirewall(d) {
		f.warn(at, "waf", `the firewall protects nothing, since no route has a rule to apply; write "managed: owasp", or add "rules"`)
	}
}

// review adds a document's warnings. acme says that control is known to order certificates.
func (f *findings) review(at *tenant.Parsed, acme bool) {
	for _, warning := range review.Warnings(&at.Document, acme) {
		f.warn(at, warning.Path, warning.Message)
	}
}

// checkHosts gives each host to the first tenant that claims it.
func (s *source) checkHosts() {
	type claim struct {
		by    *tenant.Parsed
		index int
	}
	claims := map[string]claim{}
	for _, parsed := range s.tenants {
		for i, domain := range parsed.Document.Domains {
			host, err := tenant.CanonicalHost(domain.Host)
			switch first, taken := claims[host]; {
			case err != nil:
			case !taken:
				claims[host] = claim{parsed, i}
			case first.by != parsed:
				s.fail(parsed, tenant.Problem{Path: fmt.Sprintf("domains[%d]", i), Message: fmt.Sprintf(
					"%s already belongs to tenant %q, at %s; remove it from one of the two",
					host, first.by.Document.Name, place(first.by, fmt.Sprintf("domains[%d]", first.index)))})
			}
		}
	}
}
