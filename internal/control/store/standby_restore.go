package store

import "time"

// PostponeAgeing takes the time since a backup out of the ages that were loaded from it, since
// nothing says what was rolled back meanwhile. Where a tenant's next change fell due in that
// time, the nodes may have either release or a later one, so their log leaves the tenant out.
func (tx *Tx) PostponeAgeing(now time.Time, gap time.Duration) error {
	state, err := tx.Standby()
	if state == nil || gap <= 0 || err != nil {
		return err
	}
	overdue, err := tx.aged(`due > 1 AND due <= $1`, now.UnixMilli())
	for i := 0; i < len(overdue) && err == nil; i++ {
		was := &overdue[i]
		err = tx.SaveAged(&Aged{Delay: was.Delay, Name: was.Name, Due: was.Due, Tenure: was.Tenure, Unsure: true}, was.Listed)
	}
	if err != nil {
		return err
	}
	by := gap.Milliseconds()
	for _, list := range state.Data {
		for i := range list {
			for _, at := range []*int64{&list[i].Began, &list[i].Ended, &list[i].Undone} {
				if *at != 0 {
					*at += by
				}
			}
		}
	}
	if err := tx.SaveStandby(state); err != nil {
		return err
	}
	return tx.execEach([]string{
		`UPDATE tenures SET began = began + $1`,
		`UPDATE tenures SET ended = ended + $1 WHERE ended <> 0`,
		`UPDATE tenures SET undone = undone + $1 WHERE undone <> 0`,
		`UPDATE aged SET due = due + $1 WHERE due > 1`,
	}, by)
}
