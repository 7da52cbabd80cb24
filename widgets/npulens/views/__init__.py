"""Widgets, and the data that they send to the browser."""

# The features of a profile's views. Importing one declares its questions.
import npulens.views.advice.questions
import npulens.views.details.questions
import npulens.views.flame.questions
import npulens.views.layers.questions
import npulens.views.matches.questions
import npulens.views.memory.questions
import npulens.views.operators.questions
import npulens.views.path.questions
import npulens.views.platform.questions
import npulens.views.roofline.questions
import npulens.views.search.questions
import npulens.views.timeline.questions
import npulens.views.what_if.questions
