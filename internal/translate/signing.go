package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxSigningKeys = 100

func (t *translation) signingKeys(d *tenant.Document) {
	if len(d.SigningKeys) > maxSigningKeys {
		t.fail("signing_keys", "there are %d signing keys, and a tenant may have %d; remove those whose URLs have expired", len(d.SigningKeys), maxSigningKeys)
		return
	}
	for i, key := range d.SigningKeys {
		path := tenant.IndexPath("signing_keys", i)
		switch {
		case key.ID == "":
			t.fail(path, `the signing key has no "id"; add one, such as k1`)
		case !signed.ValidName(key.ID):
			// It is not quoted, since it may be the secret.
			t.fail(path+".id", "the signing key's id is not valid; use %s", signed.NameRule)
		case slices.ContainsFunc(t.out.SigningKeys, func(other *fb.SigningKeyT) bool { return other.Id == key.ID }):
			t.fail(path+".id", "two signing keys have the id %s; give each its own", tenant.Quote(key.ID))
		}
		switch err := signed.CheckSecret(key.Secret); {
		case key.Secret == "":
			t.fail(path, `the signing key has no secret; add "secret" or "secret_file"`)
		case tenant.IsRedacted(key.Secret) && !t.trustRedacted:
			t.fail(path+".secret", "the secret is redacted; give the secret itself")
		case err != nil:
			t.fail(path+".secret", "%v", err)
		}
		t.out.SigningKeys = append(t.out.SigningKeys, &fb.SigningKeyT{Id: key.ID, Secret: []byte(key.Secret)})
		t.grow(len(key.ID) + len(key.Secret))
	}
}

// signing returns nil where the check is off.
func (t *translation) signing(path string, s *tenant.Signing, d *tenant.Document) *fb.SigningT {
	if s == nil || s.Enabled != nil && !*s.Enabled {
		return nil
	}
	t.need(image.NeedsSigning)
	out := &fb.SigningT{
		ExpiresName: cmp.Or(s.ExpiresParam, signed.Expires), KeyIdName: cmp.Or(s.KeyIDParam, signed.KeyID),
		SignatureName: cmp.Or(s.SignatureParam, signed.Signature),
	}
	t.signingNames(path, out)
	t.signingPlaces(path+".in", s.In, out)
	if !t.partial || d.SigningKeys != nil { // else the other half can bring them
		out.Keys = t.chosenKeys(path, s.Keys, d)
	}
	t.grow(len(out.ExpiresName) + len(out.KeyIdName) + len(out.SignatureName) + 4*len(out.Keys))
	return out
}

func (t *translation) signingNames(path string, s *fb.SigningT) {
	names := []string{s.ExpiresName, s.KeyIdName, s.SignatureName}
	for i, field := range []string{".expires_param", ".key_id_param", ".signature_param"} {
		switch {
		case !signed.ValidName(names[i]):
			t.fail(path+field, "%s cannot name a parameter; use %s", tenant.Quote(names[i]), signed.NameRule)
		case slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(other, names[i]) }):
			t.fail(path+field, "two of the parameters are named %s; give each its own name", tenant.Quote(names[i]))
		}
	}
}

func (t *translation) signingPlaces(path string, given []string, out *fb.SigningT) {
	places := []string{"query", "header", "cookie"}
	if given == nil {
		given = places
	} else if len(given) == 0 {
		t.fail(path, "the list is empty, so no request could pass; name a place, or leave it out for all three")
	}
	for i, place := range given {
		switch strings.TrimSuffix(strings.ToLower(place), "s") {
		case "query":
			out.InQuery = true
		case "header":
			out.InHeader = true
		case "cookie":
			out.InCookie = true
		default:
			t.fail(tenant.IndexPath(path, i), "a signature cannot come in %s; %s", tenant.Quote(place), suggest(place, places))
		}
	}
}

func (t *translation) chosenKeys(path string, chosen []string, d *tenant.Document) (indices []uint32) {
	switch {
	case len(d.SigningKeys) == 0 && !t.partial:
		t.fail(path, `signed URLs need a key; add "signing_keys" to the tenant, each with an id and a secret`)
		return nil
	case chosen != nil && len(chosen) == 0 || len(chosen) > maxSigningKeys:
		t.fail(path+".keys", "the list has %d keys; name 1 to %d, or leave it out for all", len(chosen), maxSigningKeys)
		return nil
	case len(chosen) == 0 || len(d.SigningKeys) == 0 || len(d.SigningKeys) > maxSigningKeys:
		return nil
	}
	var ids []string
	for _, key := range d.SigningKeys {
		ids = append(ids, key.ID)
	}
	for i, id := range chosen {
		if index := slices.Index(ids, id); index >= 0 {
			indices = append(indices, uint32(index))
		} else if !t.exhausted() {
			t.fail(tenant.IndexPath(path+".keys", i), "no signing key has this id; %s", suggest(id, ids))
		}
	}
	return indices
}
