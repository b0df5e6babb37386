"""The window's colours, and the small parts that all its panes are made of."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QPushButton, QWidget

# isort: split
import pyqtgraph  # after PySide6, so that it takes that binding of Qt and no other

pg: Any = pyqtgraph  # its methods are added at run time, where no type checker sees them

PAGE, PANEL, RULE, FAINT, INK = "#14161b", "#20242c", "#3a404c", "#98a0ae", "#e2e5eb"
ACCENT, DOUBT, ALARM, SATURATED = "#56b4e9", "#ffc14d", "#b3261e", "#00e5ff"

STYLE = f"""
QWidget {{ background: {PAGE}; color: {INK}; font-size: 12px; }}
QWidget:disabled {{ color: #757d8b; }}
QMainWindow::separator {{ background: {RULE}; width: 2px; height: 2px; }}
QDockWidget::title {{ background: {PANEL}; padding: 4px 8px; }}
QToolBar {{ border: none; }}
QPushButton, QComboBox, QLineEdit, QAbstractSpinBox {{
    background: {PANEL}; border: 1px solid {RULE}; border-radius: 3px; padding: 3px 6px; }}
QPushButton:hover, QLineEdit:focus, QAbstractSpinBox:focus {{ border-color: {ACCENT}; }}
QPushButton[level="alarm"] {{ background: {ALARM}; color: white; }}
QCheckBox::indicator {{ width: 10px; height: 10px; border: 1px solid {FAINT}; border-radius: 2px; }}
QCheckBox::indicator:checked {{ background: {ACCENT}; border-color: {ACCENT}; }}
QPlainTextEdit {{ border: none; color: {FAINT}; }}
QScrollBar:vertical {{ width: 6px; }}
QScrollBar::handle {{ background: {RULE}; min-height: 12px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QMenu::item:selected, QMenuBar::item:selected {{ background: {RULE}; }}
QSlider::groove {{ background: {RULE}; height: 4px; }}
QSlider::handle {{ background: {ACCENT}; width: 12px; margin: -5px 0; border-radius: 6px; }}
QLabel#name {{ color: {FAINT}; }}
QLabel#verdict {{ font-size: 14px; font-weight: bold; padding: 5px 8px; }}
QLabel[level="doubt"] {{ color: {DOUBT}; }}
QLabel[level="alarm"] {{ background: {ALARM}; color: white; font-weight: bold; }}
"""


def label(text: str = "", name: str = "", wraps: bool = False) -> QLabel:
    """Return a label that shows its text plainly, since notes and file names come from outside."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wraps)
    made.setObjectName(name)
    return made


def set_level(widget: QWidget, level: str) -> None:
    """Colour a widget as "good", "doubt" or "alarm"."""
    if widget.property("level") != level:
        widget.setProperty("level", level)
        widget.style().polish(widget)


def button(text: str, act: Callable[[], object]) -> QPushButton:
    """Return a button that calls `act`."""
    made = QPushButton(text)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: act())
    return made


def choice(*texts: str) -> QComboBox:
    """Return a drop-down list."""
    made = QComboBox()
    made.addItems(texts)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def row(*widgets: QWidget, stretched: QWidget | None = None) -> QHBoxLayout:
    """Return a layout with the widgets side by side."""
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget is stretched))
    return layout


def canvas() -> Any:
    """Return an empty widget for plots."""
    made = pg.GraphicsLayoutWidget()
    made.setBackground(PAGE)
    made.setMinimumSize(200, 140)
    made.ci.setContentsMargins(2, 6, 8, 2)
    return made


def plot(bottom: str, left: str) -> Any:
    """Return a plot with these axis titles."""
    made = pg.PlotItem(enableMenu=False)
    made.hideButtons()
    for side, text in (("bottom", bottom), ("left", left)):
        name_axis(made.getAxis(side), text)
    return made


def name_axis(axis: Any, text: str) -> None:
    """Give an axis its title and the window's style."""
    axis.enableAutoSIPrefix(False)
    axis.setPen(RULE)
    axis.setTextPen(FAINT)
    axis.setLabel(text, color=FAINT)
    axis.setStyle(maxTickLevel=1, maxTextLevel=0)
    axis.setTickDensity(1.4)
