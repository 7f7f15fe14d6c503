"""The audited questions, and their videos' scenes."""
