package match

import "strings"

func (s *Subject) device() string {
	if s.firstField("sec-ch-ua-mobile") == "?1" || isMobile(s.firstField("user-agent")) {
		return "mobile"
	}
	return "desktop"
}

// isMobile looks, in one pass, for the words that mean a phone or a tablet.
func isMobile(agent string) bool {
	for i := range len(agent) {
		if agent[i]-'A' > 'P'-'A' {
			continue
		}
		switch rest := agent[i:]; {
		case strings.HasPrefix(rest, "Mobi"), strings.HasPrefix(rest, "Android"), strings.HasPrefix(rest, "Phone"),
			strings.HasPrefix(rest, "Opera Mini"), strings.HasPrefix(rest, "BlackBerry"):
			return true
		case i > 0 && agent[i-1] == 'i' && (strings.HasPrefix(rest, "Pad") || strings.HasPrefix(rest, "Pod")):
			return true
		}
	}
	return false
}
