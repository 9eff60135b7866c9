package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) rules() {}

func (v *verifier) routeRules(*fb.Route) {}
