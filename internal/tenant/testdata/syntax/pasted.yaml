```yaml
name: fenced
---
name: spaced
domains: a.test
---
{
	// The shop.
	"name": "commented"
}
---
{
	"name": "comma"
	"domains": []
}
