// Stands in for a person who signs in: it follows the redirects from an authorization URL.
await fetch(process.argv[2]);
