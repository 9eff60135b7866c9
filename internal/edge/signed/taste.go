package signed

import (
	"errors"
	"time"
)

// Taste signs a URL with the policy's first key, and checks it in a place that the policy
// allows: as it is, for another host, and after its time.
func (p *Policy) Taste() error {
	const host = "taste.invalid"
	expiry := time.Unix(1<<31, 0)
	for key := range p.Keys {
		s := Sign(key, p.names, p.inQuery, host, "/a%20b?c=d", expiry)
		if p.try(s, host, expiry.Add(-time.Second)) == Valid && p.try(s, "other."+host, time.Unix(0, 0)) == Wrong && p.try(s, host, expiry) == Expired {
			return nil
		}
		break
	}
	return errors.New("a signed URL gets the wrong verdict")
}

func (p *Policy) try(s Signed, host string, now time.Time) Verdict {
	var c Check
	if p.inQuery {
		c.Begin(p, nil, []byte(s.String()))
		return c.End([]byte(host), now)
	}
	scratch := c.Begin(p, nil, []byte(s.Target))
	for i, name := range s.Names {
		if p.inHeader {
			c.Field(&scratch, []byte(name), []byte(s.Values[i]))
		} else {
			c.Field(&scratch, []byte("Cookie"), []byte(name+"="+s.Values[i]))
		}
	}
	return c.End([]byte(host), now)
}
