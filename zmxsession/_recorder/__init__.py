"""The process inside each session: it holds the program back, records it and sees it end."""
