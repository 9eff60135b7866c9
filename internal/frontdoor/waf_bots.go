package frontdoor

import (
	"cmp"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// The bot manager has several rules for each class of bot, and the firewall has
// one action. So each class follows the rule that is most like it.
const (
	listedRule  = "bot100100" // known to threat intelligence
	badRule     = "bot100200" // with a false identity
	goodRule    = "bot200100" // search engines
	unknownRule = "bot300300" // HTTP clients and SDKs
)

var botGroups = map[string]string{"badbots": badRule, "goodbots": goodRule, "unknownbots": unknownRule}

func (f *firewall) readBots(set *property) {
	set.ignore("ruleSetVersion", "ruleSetAction") // each rule has its own action
	set.note(Security, "knows bots by the edge's own list, and not by Microsoft's; to block bad addresses too, run `bulkhead data put reputation FILE`")
	actions := map[string]string{listedRule: "block", badRule: "block", goodRule: "none", unknownRule: "log"}
	type follower struct {
		rule            *property
		leader, written string
	}
	var followers []follower
	for _, group := range set.get("ruleGroupOverrides").list() {
		var leader string
		if !group.attempt(Security, "the changes to a group of bot rules", func() { leader = lookup(group.get("ruleGroupName"), botGroups) }) {
			continue
		}
		noteEmptyGroup(group, `take its class out of "bots"`)
		for _, rule := range group.get("rules").list() {
			var id, action string
			switch {
			case !rule.attempt(Security, "the change to a bot rule", func() { id, action = strings.ToLower(rule.get("ruleId").word()), f.botAction(rule) }):
			case actions[id] != "":
				actions[id] = cmp.Or(action, actions[id])
			case action != "":
				followers = append(followers, follower{rule, leader, action})
			}
		}
	}
	for _, other := range followers {
		if action := actions[other.leader]; action != other.written {
			level := Security
			if other.written == "none" || other.written == "log" {
				level = Differs
			}
			other.rule.note(level, "loses the action of bot rule %s: its whole class gets %q", other.rule.get("ruleId").value, action)
		}
	}
	f.Bots = &tenant.BotActions{Good: unless(actions[goodRule], "none"), Bad: actions[badRule], Unknown: unless(actions[unknownRule], "none")}
	f.Reputation = unless(actions[listedRule], "none")
}

// botAction returns "" for a rule that keeps its own. Allow is "none", since "allow" would skip the managed rules too.
func (f *firewall) botAction(rule *property) string {
	action := rule.get("action")
	switch {
	case !rule.get("enabledState").on(false):
		action.skip()
		return "none"
	case !action.present():
		return ""
	}
	return strings.Replace(f.action(action), "allow", "none", 1)
}
