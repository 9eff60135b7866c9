package control

import "path/filepath"

// ConsentFile returns the file that an operator creates to let `run` go on with a
// mass removal. It is in the data folder, since the tenants' may be read-only.
func (s *Service) ConsentFile() string {
	path := filepath.Join(s.options.Data, "confirm-removal")
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
