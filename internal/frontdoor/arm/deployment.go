package arm

import (
	"cmp"
	"strings"
)

const deploymentType = "Microsoft.Resources/deployments"

// isDeployment may be asked once id has been.
func (in *instance) isDeployment() bool { return strings.EqualFold(in.fullType, deploymentType) }

func (in *instance) isLinked() bool { return in.raw.Get("properties", "templateLink") != nil }

// enter sets in.inner to the scope of a deployment's template, or says why not.
func (in *instance) enter() *Error {
	n := in.env
	return in.contents.get(n.evaluator, "the deployment", func() *Value {
		defer n.move(in.raw.pos)()
		properties := in.raw.Get("properties")
		if in.isLinked() {
			return in.linked(properties.Get("templateLink"))
		}
		template := properties.Get("template")
		if template.Kind() == String {
			template = n.expand(template)
		}
		to, fault := in.target()
		switch {
		case fault != nil:
			return fault
		case template.Kind() == Failed:
			return template
		case template.Kind() == Unknown:
			return n.fail("the deployment's template is known only at deployment; %s", setAdvice(template))
		case template.Kind() != Object:
			return n.fail(`the deployment has no template; write it out under "properties": {"template": ...}`)
		case in.scope.depth >= maxDeployments:
			return n.fail("deployments are nested more than %d deep; flatten them", maxDeployments)
		}
		if !in.hasInnerScope() {
			in.inner = n.newScope(template, nil, in.scope, to)
			in.inner.env = n
			return n.null()
		}
		if link := properties.Get("parametersLink"); link != nil {
			return n.fail(`the deployment's parameters are in another file, which is not fetched; write them under "parameters"`)
		}
		in.inner = n.newScope(template, n.expand(properties.Get("parameters")), in.scope, to)
		in.inner.name = n.expand(in.raw.Get("name"))
		return n.null()
	}).err
}

func (in *instance) hasInnerScope() bool {
	chosen := in.env.expand(in.raw.Get("properties", "expressionEvaluationOptions", "scope")).text
	if chosen == "" || strings.EqualFold(chosen, "NotSpecified") {
		return strings.HasPrefix(in.scope.template.Get("languageVersion").Text(), "2")
	}
	return strings.EqualFold(chosen, "inner")
}

func (in *instance) linked(link *Value) *Value {
	n := in.env
	link = n.expand(link)
	if id := link.field("id"); id != nil {
		return n.fail("the deployment's resources are in the template spec %s, which is not fetched; get it with `az ts export`, and import it by itself", id)
	}
	where := "another file"
	if address := cmp.Or(link.field("uri"), link.field("relativePath")); address.Text() != "" && !address.secret {
		path, _, _ := strings.Cut(address.text, "?") // the query is a signature
		where = quote(path[strings.LastIndex(path, "/")+1:])
	}
	return n.fail("the deployment's resources are in a linked template, %s, which is not fetched; import that file by itself", where)
}

func (e *evaluator) listContents(in *instance, own fate, fault *Error) {
	if fault == nil {
		fault = in.enter()
	}
	if fault == nil {
		e.list(in.inner.decls, own)
	} else if !own.skipped {
		e.unread(fault)
	}
}

// results returns a deployment's properties, as reference() gives them.
func (in *instance) results() *Value {
	n := in.env
	return in.outputs.get(n.evaluator, "the deployment", func() *Value {
		if isFalse(in.condition()) {
			return n.fail("the deployment at %s has no outputs, as its condition is false; put the same condition here", in.raw.pos)
		}
		if fault := in.enter(); fault != nil {
			return failure(fault)
		}
		return n.object(member{"outputs", in.inner.outputs()}, member{"provisioningState", n.str("Succeeded")})
	})
}
