package match

import "strings"

// itemList is the items of the cookies, the query or the form, split once for all names.
type itemList struct {
	split bool
	items []string
}

// items returns those of the part's list, each as name=value.
func (s *Subject) items(part Part) []string {
	l := &s.queryList
	switch part {
	case Cookie:
		l = &s.cookieList
	case PostArg:
		l = &s.formList
	}
	if l.split {
		return l.items
	}
	switch l.split = true; {
	case part == QueryParam:
		s.split(l, view(s.query()), '&')
	case part == PostArg && s.isForm():
		s.split(l, view(s.body), '&')
	case part == Cookie:
		for i := range s.Header {
			if f := &s.Header[i]; equalFold(f.Name, "cookie") {
				s.split(l, view(f.Value), ';')
			}
		}
	}
	return l.items
}

func (s *Subject) split(l *itemList, text string, separator byte) {
	for text != "" && s.spend(stringSize*keepCost) {
		item := text
		if at := strings.IndexByte(text, separator); at >= 0 {
			item, text = text[:at], text[at+1:]
		} else {
			text = ""
		}
		if separator == ';' {
			item = view(trimBlanks(bytesOf(item)))
		}
		if item != "" {
			l.items = append(l.items, item)
		}
	}
}

func (l *itemList) reset() { l.split, l.items = false, l.items[:0] }

func (s *Subject) cookies(name string) {
	items := s.items(Cookie)
	if !s.spend(len(items) * len(name)) {
		return
	}
	for _, item := range items {
		if item[0] != name[0] || !strings.HasPrefix(item, name) {
			continue
		}
		value := trimBlanks(bytesOf(item[len(name):]))
		if len(value) > 0 {
			if value[0] != '=' {
				continue
			}
			value = trimBlanks(value[1:])
		}
		if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		if !s.found(value) {
			return
		}
	}
}

// parameters finds a name in the query or the form, however it is encoded there.
func (s *Subject) parameters(part Part, name string, decode bool) {
	items := s.items(part)
	if !s.spend(len(items) * len(name)) {
		return
	}
	for _, item := range items {
		if item[0] != name[0] && item[0] != '%' && item[0] != '+' {
			continue
		}
		value, named := cutName(bytesOf(item), name)
		if named && decode {
			value = s.transform(value, URLDecode, 0)
		}
		if named && !s.found(value) {
			return
		}
	}
}

// cutName returns the value of a parameter, if its name spells name.
func cutName(item []byte, name string) (value []byte, named bool) {
	for i := range len(name) {
		if len(item) == 0 || item[0] == '=' {
			return nil, false
		}
		c, width := item[0], 1
		switch c {
		case '+':
			c = ' '
		case '%':
			c, width = decodeByte(item)
		}
		if item = item[width:]; c != name[i] {
			return nil, false
		}
	}
	if len(item) == 0 {
		return nil, true
	}
	return item[1:], item[0] == '='
}
