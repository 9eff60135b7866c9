package follow

import "slices"

// shownProblems is how many files' problems Options.Troubled is given.
const shownProblems = 20

// tally tells Options.Troubled what is wrong now, if that may have changed.
func (f *follower) tally() {
	if !f.recount || f.Troubled == nil {
		return
	}
	f.recount = false
	var lines []string
	for _, trouble := range f.troubles {
		if len(trouble.lines) > 0 {
			lines = append(lines, trouble.lines[0])
		}
	}
	for _, root := range f.roots {
		if line := root.parent.stock.complaint; line != "" && len(root.parent.complaints) == 0 {
			lines = append(lines, line)
		}
		root.parent.each(func(dir *folder) {
			for _, line := range dir.complaints {
				lines = append(lines, line)
			}
		})
	}
	if slices.Sort(lines); f.objection != "" {
		lines = slices.Insert(lines, 0, f.objection)
	}
	f.Troubled(len(lines), slices.Clone(lines[:min(len(lines), shownProblems)]))
}

// withdraw ends the complaint about an entry, if there is one.
func (f *follower) withdraw(e entry) {
	if e.parent.complaints[e.name] != "" {
		delete(e.parent.complaints, e.name)
		f.recount = true
	}
}

func (f *follower) clearTrouble(t *file) {
	if f.troubles[t] != nil {
		delete(f.troubles, t)
		f.recount = true
	}
}
