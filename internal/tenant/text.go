package tenant

import "fmt"

// ParseText reads one document from YAML or JSON that is in no file, such as an editor's.
// Like DecodeJSON it opens no file. It leaves an absent name empty, and returns either
// the document or errors, whose File is empty.
func ParseText(text string) (*Parsed, []*Error) {
	data, err := decodeText([]byte(text))
	if err != nil {
		return nil, []*Error{{Line: 1, Column: 1, Message: fmt.Sprintf("this is not text: %v; send UTF-8", err)}}
	}
	var file File
	for source := range split(data) {
		parsed := &Parsed{source: source}
		root, problem := parse(source.text)
		switch {
		case problem != nil:
			file.report(parsed, *problem)
		case root == nil || isNull(root):
			continue
		case len(file.Documents) > 0:
			file.report(parsed, *problemAt(positionOf(root), "a second document begins here; keep one, or send several with `bulkhead apply`"))
		default:
			reader := decoder{resolve: inlineOnly, include: noFiles}
			parsed.Document = reader.decode(root, len(source.text))
			file.report(parsed, reader.problems...)
		}
		if file.Documents = append(file.Documents, parsed); len(file.Errors) > 0 {
			return nil, file.Errors
		}
	}
	if len(file.Documents) == 0 {
		return nil, []*Error{{Line: 1, Column: 1, Message: "the text is empty; a tenant needs `domains`, and `origins` or `routes`"}}
	}
	return file.Documents[0], nil
}
