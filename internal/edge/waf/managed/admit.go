package managed

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

var (
	// ruleDirectives are all that a file may do.
	ruleDirectives = strings.Fields(`secrule secaction secmarker secdataset secdefaultaction seccomponentsignature secruleremovebyid
		secruleremovebytag secruleremovebymsg secruleupdatetargetbyid secruleupdatetargetbytag secruleupdateactionbyid`)
	// idleDirectives are in stock files, and say what holds here anyway or has no meaning.
	idleDirectives = []string{"secruleengine on", "secrequestbodyaccess on", "secresponsebodyaccess on", "secauditengine off", "seccollectiontimeout"}

	// reachesOut is tried on a statement in lower case. Actions are told by what stands before
	// them, so a message that looks like one is refused too: that errs on the safe side.
	reachesOut = lazy.Regexp(`"!?@(inspectfile|rbl|validateschema|geolookup)\b|["', ][\pZ\pC]*(exec|setenv)[\pZ\pC]*:`)
	disarms    = lazy.Regexp(`\bctl\W+(ruleengine|debugloglevel|auditengine=(?:on|rel))`)
	tenantsOwn = lazy.Regexp(`setvar\W+tx\.((?:blocking|detection)_paranoia_level|inbound_anomaly_score_threshold|allowed_methods|allowed_request_content_type)\s*[=,'"]`)
)

// admit returns a file's statements with its Includes expanded, or the first that is refused.
func admit(file []statement, step func()) (admitted []statement, _ error) {
	for _, s := range file {
		step()
		d := s.directive()
		switch {
		case d == "include":
			name := s.arguments()
			included := builtin(name, step)
			ofCore := strings.HasPrefix(name, "@crs-setup") || strings.HasPrefix(name, coreRules+"/") && strings.HasSuffix(name, ".conf")
			if len(included) == 0 || !ofCore {
				return nil, s.fail("only @crs-setup.conf.example and @owasp_crs/*.conf can be included; join your files into one")
			}
			for _, each := range included {
				admitted = append(admitted, statement{each.text, s.line})
			}
			if len(admitted) > maxStatements {
				return nil, s.fail("the file has over %d directives; include each file once", maxStatements)
			}
		case slices.Contains(idleDirectives, d) || slices.Contains(idleDirectives, d+" "+strings.ToLower(s.arguments())):
		case d == "secruleengine":
			return nil, s.fail("this would disarm every tenant; remove it, and give a tenant mode: detect")
		case !strings.HasPrefix(d, "sec"):
			return nil, s.fail("%.40q is not a directive; begin with SecRule, or end the line before with \\", d)
		case !slices.Contains(ruleDirectives, d):
			return nil, s.fail("%.40q is not allowed, since logs, files and limits are not the rules' to set; keep to SecRule, SecAction, SecMarker, SecDataset, SecRuleRemoveBy… and SecRuleUpdate…", strings.Fields(s.text)[0])
		default:
			if err := s.overreach(); err != nil {
				return nil, err
			}
			admitted = append(admitted, s)
		}
	}
	return admitted, nil
}

func (s statement) overreach() error {
	if s.directive() == "secdataset" {
		return nil
	}
	text := strings.ToLower(s.text)
	if found := reachesOut().FindStringSubmatch(text); found != nil {
		return s.fail("%s is not allowed, since rules reach no file, program or network; remove the rule", found[1]+found[2])
	}
	if found := disarms().FindStringSubmatch(text); found != nil {
		return s.fail("ctl:%s is not allowed; to exempt a request, use allow or ctl:ruleRemoveById", found[1])
	}
	if found := tenantsOwn().FindStringSubmatch(text); found != nil && !initiates().MatchString(text) {
		return s.fail("tx.%s is each tenant's to set, under waf.managed; remove it here, and use a template to set it for many", found[1])
	}
	return nil
}

var fromFile = lazy.Regexp(`("!?@(?:pm|ipMatch))(?:FromFile|[fF]) ([^" ]+)"`)

// useDatasets lets a SecDataset stand for the data file of that name, so that a release's rules need no editing.
func useDatasets(statements []statement) {
	datasets := map[string]bool{}
	for i, s := range statements {
		if s.directive() == "secdataset" {
			name, _, _ := strings.Cut(s.arguments(), " ")
			datasets[name] = true
		} else if len(datasets) > 0 && s.line > 0 {
			if found := fromFile().FindStringSubmatch(s.text); found != nil && datasets[found[2]] {
				statements[i].text = strings.Replace(s.text, found[0], found[1]+"FromDataset "+found[2]+`"`, 1)
			}
		}
	}
}
