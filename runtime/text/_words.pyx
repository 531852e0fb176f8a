# cython: language_level=3, boundscheck=False, wraparound=False
"""The loops over words that every pair goes through, whether or not it has a conflict."""

from cpython.unicode cimport Py_UNICODE_ISALNUM, Py_UNICODE_ISDECIMAL, Py_UNICODE_ISSPACE


cdef inline bint is_han(Py_UCS4 c) noexcept:
    return 0x3400 <= c <= 0x4DBF or 0x4E00 <= c <= 0x9FFF or 0xF900 <= c <= 0xFAFF or (
        0x20000 <= c <= 0x3FFFF
    )


cdef inline bint is_letter_or_digit(Py_UCS4 c) noexcept:
    return not is_han(c) and Py_UNICODE_ISALNUM(c)


cdef Py_ssize_t end_of_word(str text, Py_ssize_t at) noexcept:
    """A word goes on over an apostrophe, and a number over a point or a colon."""
    cdef Py_ssize_t size = len(text)
    cdef Py_UCS4 c
    if not is_letter_or_digit(text[at]):
        return at + 1
    while at < size:
        c = text[at]
        if not is_letter_or_digit(c):
            if at + 1 == size:
                break
            if c == "'":
                if not "a" <= text[at + 1] <= "z":
                    break
            elif c not in ".:" or not (
                Py_UNICODE_ISDECIMAL(text[at - 1]) and Py_UNICODE_ISDECIMAL(text[at + 1])
            ):
                break
        at += 1
    return at


def split(str text not None, list spans=None):
    """Return the words, Chinese characters, marks and line breaks of a text, but not hyphens.

    Where each starts and ends is appended to spans.
    """
    cdef list words = []
    cdef Py_ssize_t at = 0, end
    cdef Py_UCS4 c
    while at < len(text):
        c = text[at]
        if c == "-" or (c != "\n" and Py_UNICODE_ISSPACE(c)):
            at += 1
            continue
        end = end_of_word(text, at)
        words.append(text[at:end])
        if spans is not None:
            spans.append((at, end))
        at = end
    return words


def find(list words not None, dict trie not None):
    """Return the position of the longest phrase at each place, without overlaps.

    A node of the trie has a child for each next word, and under None the phrase that ends there.
    """
    cdef dict found = {}, node
    cdef Py_ssize_t at = 0, end, longest
    while at < len(words):
        node, end, longest, phrase = trie, at, at + 1, None
        while end < len(words):
            node = node.get(words[end])
            if node is None:
                break
            end += 1
            if None in node:
                phrase, longest = node[None], end
        if phrase is not None:
            found[phrase] = at
        at = longest
    return found


def unlisted(list words not None, frozenset known not None):
    """Return the words of two or more Latin letters that are not known, and how many are."""
    cdef list found = []
    cdef Py_ssize_t listed = 0
    cdef str word
    for word in words:
        if "a" <= word[0] <= "z":
            if word in known:
                listed += 1
            elif len(word) > 1 and word.isalpha() and word.isascii():
                found.append(word)
    return found, listed


def count_content(words, frozenset function_words not None):
    """Count the words that are neither marks nor function words."""
    cdef Py_ssize_t count = 0
    cdef str word
    for word in words:
        count += len(word) and Py_UNICODE_ISALNUM(word[0]) and word not in function_words
    return count


def in_same_order(list first not None, list second not None, frozenset shared not None):
    """Tell whether the shared words of two lists are the same sequence."""
    cdef Py_ssize_t at = 0
    for word in first:
        if word in shared:
            while at < len(second) and second[at] not in shared:
                at += 1
            if at == len(second) or second[at] != word:
                return False
            at += 1
    return shared.isdisjoint(second[at:])
