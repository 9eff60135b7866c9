package arm

import (
	"slices"
	"strings"
)

// target is where a deployment puts its resources. Both parts may hold marks.
// Without a group it is a subscription, and without that something wider.
type target struct{ subscription, group string }

func (t target) id() string {
	switch {
	case t.subscription == "":
		return ""
	case t.group == "":
		return "/subscriptions/" + t.subscription
	}
	return "/subscriptions/" + t.subscription + "/resourceGroups/" + t.group
}

const aboutTarget = "depends on where the template is deployed"

func (e *evaluator) ambient(name string) *Value {
	return e.placeholder(&stem{name: name, about: aboutTarget, isText: true})
}

func (e *evaluator) rootTarget(template *Value) target {
	if hasSchema(template, "managementGroupDeployment") || hasSchema(template, "tenantDeployment") {
		return target{}
	}
	to := target{subscription: e.ambient("subscription.subscriptionId").text}
	if !hasSchema(template, "subscriptionDeployment") {
		to.group = e.ambient("resourceGroup.name").text
	}
	return to
}

func joinID(base, fullType string, name []string) string {
	types := strings.Split(fullType, "/")
	parts := []string{base, "providers", types[0]}
	for i, segment := range name {
		parts = append(parts, types[i+1], segment)
	}
	return strings.Join(parts, "/")
}

// idFunction makes a function whose arguments are up to some number that say
// where the resource is, then a type, then its name.
func idFunction(most int, base func(c *call, where []string) string) function {
	return function{takes: "ss*", mode: splices, run: func(c *call) *Value {
		texts := c.texts()
		at := slices.IndexFunc(texts, func(text string) bool {
			namespace, _, ok := strings.Cut(text, "/")
			return ok && strings.Contains(namespace, ".") && !strings.Contains(namespace, "${")
		})
		if at < 0 && c.unsettled() {
			return c.blocked(c.name, c.args...)
		}
		if at < 0 || at > most {
			return c.fail("%s has no resource type where it expects one; give one such as 'Microsoft.Cdn/profiles', and then the name", c.name)
		}
		fullType := strings.Trim(texts[at], "/")
		c.spend(len(fullType) / itemsPerStep)
		levels := strings.Count(fullType, "/")
		name := strings.SplitN(strings.Join(texts[at+1:], "/"), "/", levels+1)
		if len(name) < levels && c.unsettled() {
			return c.blocked(c.name, c.args...)
		}
		if len(name) != levels {
			return c.fail("the name does not fit the type %s; give %s %d names after it", quote(fullType), c.name, levels)
		}
		return c.marked(joinID(base(c, texts[:at]), fullType, name))
	}}
}

func targetFunctions() map[string]function {
	opaque := func(c *call) *Value { return c.opaque(&stem{name: c.name, about: aboutTarget}) }
	asked := func(c *call) *Value {
		return c.placeholder(&stem{name: c.name + "-" + digest(compact(c.array(c.args))), about: "known only to Azure"})
	}
	return map[string]function{
		"resourceId": idFunction(2, func(c *call, where []string) string {
			to := c.scope.target
			if len(where) == 2 {
				to = target{where[0], where[1]}
			} else if len(where) == 1 {
				to.group = where[0]
			}
			return to.id()
		}),
		"subscriptionResourceId": idFunction(1, func(c *call, where []string) string {
			return target{subscription: append(where, c.scope.target.subscription)[0]}.id()
		}),
		"managementGroupResourceId": idFunction(1, func(c *call, where []string) string {
			return "/providers/Microsoft.Management/managementGroups/" + append(where, c.ambient("managementGroup.name").text)[0]
		}),
		"tenantResourceId": idFunction(0, func(*call, []string) string { return "" }),
		"extensionResourceId": idFunction(1, func(_ *call, where []string) string {
			return strings.TrimSuffix(strings.Join(where, ""), "/")
		}),
		"resourceGroup":   {run: resourceGroup},
		"subscription":    {run: subscription},
		"deployment":      {run: deployment},
		"managementGroup": {takes: "?s", run: opaque},
		"tenant":          {run: opaque},
		"environment":     {run: opaque},
		"deployer":        {run: opaque},
		"providers":       {takes: "s?s", mode: copes, run: asked},
		"pickZones":       {takes: "sss?ii", mode: copes, run: asked},
		"roleDefinitions": {takes: "s", mode: copes, run: asked},
		"reference":       {takes: "s?ss", mode: copes, run: reference},
		"references":      {takes: "s?s", mode: moves, run: references},
		"resourceInfo": {takes: "s", mode: copes, run: func(c *call) *Value {
			id, _ := c.resolveTarget()
			return c.resourceInfo(id)
		}},
	}
}

// placeStem names the properties of a group or subscription, which is other
// than the root template's if here and root differ.
func placeStem(kind, here, root string) *stem {
	if !strings.EqualFold(here, root) {
		kind += "." + plainName(strings.Trim(here, "${}"))
	}
	return &stem{name: kind, about: aboutTarget}
}

func resourceGroup(c *call) *Value {
	to := c.scope.target
	if to.group == "" {
		return c.fail("this template is not deployed to a resource group; move resourceGroup() into a deployment that is")
	}
	return placeStem(c.name, to.group, c.root.target.group).open(c.object(
		member{"id", c.marked(to.id())}, member{"name", c.marked(to.group)}, member{"type", c.str("Microsoft.Resources/resourceGroups")}))
}

func subscription(c *call) *Value {
	to := target{subscription: c.scope.target.subscription}
	if to.subscription == "" {
		return c.fail("this template is not deployed to a subscription; move subscription() into a deployment that is")
	}
	return placeStem(c.name, to.subscription, c.root.target.subscription).open(c.object(
		member{"id", c.marked(to.id())}, member{"subscriptionId", c.marked(to.subscription)}))
}

func deployment(c *call) *Value {
	name := c.scope.name
	if name == nil {
		name = c.ambient("deployment.name")
	}
	template := member{"template", c.object(slices.DeleteFunc(members(c.scope.template), func(m member) bool {
		return !strings.EqualFold(m.key, "contentVersion") && !strings.EqualFold(m.key, "metadata")
	})...)}
	return (&stem{name: c.name, about: aboutTarget}).open(c.object(member{"name", name}, member{"properties", c.object(template)}))
}
